format: 1
name: snli
version: 1
family: inference
corpus: snli
kind: classification
instruction: "Recognizing textual entailment between these 2 texts. "
labels: [entailment, neutral, contradiction]
metrics: [accuracy, macro-f1]
templates:
  udr:
    input: "{premise} Based on that information, is the claim {hypothesis} \"Entailment\", \"Contradiction\", or \"Inconclusive\"?"
    demonstration: "{input}\tAnswer: {target} ."
    verbalizers: {entailment: Entailment, neutral: Inconclusive, contradiction: Contradiction}
    cut: {share: 0.4, keep: end}
sources:
  local:
    labels: {0: entailment, 1: neutral, 2: contradiction}
  hub:
    id: KaiLv/UDR_SNLI
    input: "{sentence}"
    labels: {0: entailment, 1: neutral, 2: contradiction}
    drop_targets: [-1]
