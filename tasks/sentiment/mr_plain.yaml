# The rows of mr, in a template from which a model of a billion weights or more knows the task.
format: 2
name: mr_plain
version: 1
family: sentiment
corpus: rotten-tomatoes
kind: classification
instruction: "Sentiment of the sentence: "
labels: [negative, positive]
metrics: [accuracy, macro-f1]
templates:
  default:
    input: "{text}"
    demonstration: "Review: {input}\nSentiment: {target}"
    separator: "\n\n"
sources:
  builtin:
    file: rotten_tomatoes
    labels: {0: negative, 1: positive}
  local:
    folder: mr
    labels: {0: negative, 1: positive}
