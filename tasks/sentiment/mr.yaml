format: 1
name: mr
version: 1
family: sentiment
corpus: rotten-tomatoes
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
  builtin:
    file: rotten_tomatoes
    labels: {0: negative, 1: positive}
  local:
    labels: {0: negative, 1: positive}
  hub:
    id: KaiLv/UDR_MR
    columns: {text: sentence}
    labels: {0: negative, 1: positive}
