format: 1
name: amazon
version: 1
family: sentiment
corpus: amazon
kind: classification
instruction: "Sentiment of the sentence: "
labels: [very negative, negative, neutral, positive, very positive]
metrics: [accuracy, macro-f1]
templates:
  udr:
    input: "{text}"
    demonstration: "{input}\tIt was {target}."
    verbalizers: {very negative: terrible, negative: bad, neutral: okay, positive: good, very positive: great}
    cut: {share: 0.25}
sources:
  local:
    columns: {text: content}
    labels: {0: very negative, 1: negative, 2: neutral, 3: positive, 4: very positive}
  hub:
    id: KaiLv/UDR_Amazon
    columns: {text: sentence}
    labels: {0: very negative, 1: negative, 2: neutral, 3: positive, 4: very positive}
    drop_empty: true
