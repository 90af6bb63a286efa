format: 1
name: cr
version: 1
family: sentiment
corpus: cr
kind: classification
instruction: "Sentiment of the sentence: "
labels: [negative, positive]
metrics: [accuracy, macro-f1]
templates:
  udr:
    input: "{text}"
    demonstration: "{input}\tIt was {target} ."
    verbalizers: {negative: terrible, positive: great}
sources:
  local:
    # The corpus has a few reviews without text.
    labels: {0: negative, 1: positive}
    drop_empty: true
  hub:
    id: KaiLv/UDR_CR
    columns: {text: sentence}
    labels: {0: negative, 1: positive}
    drop_empty: true
