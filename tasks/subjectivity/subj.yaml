format: 1
name: subj
version: 1
family: subjectivity
corpus: subj
kind: classification
instruction: "Subjectivity status of the sentence: "
labels: [subjective, objective]
metrics: [accuracy, macro-f1]
templates:
  udr:
    input: "{text}"
    demonstration: "{input}\tIt's {target} ."
sources:
  builtin:
    file: subjective
    labels: {0: objective, 1: subjective}
  local:
    labels: {0: objective, 1: subjective}
  hub:
    # UDR's copy numbers the labels the other way round.
    id: KaiLv/UDR_Subj
    columns: {text: sentence}
    labels: {0: subjective, 1: objective}
