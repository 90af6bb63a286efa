# In neither paper, so no retriever trained as they describe has seen it.
format: 1
name: financial_phrasebank
version: 1
family: sentiment
corpus: financial_phrasebank
kind: classification
instruction: "Sentiment of the sentence: "
labels: [negative, neutral, positive]
metrics: [accuracy, macro-f1]
templates:
  default:
    input: "{text}"
    demonstration: "{input}\tSentiment: {target} ."
sources:
  builtin:
    file: financial_phrasebank
    labels: {0: negative, 1: neutral, 2: positive}
  local:
    columns: {text: sentence}
    labels: {0: negative, 1: neutral, 2: positive}
