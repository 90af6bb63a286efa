format: 1
name: cola
version: 1
family: acceptability
corpus: cola
kind: classification
instruction: "The grammaticality of this sentence: "
labels: [unacceptable, acceptable]
metrics: [accuracy, macro-f1]
templates:
  udr:
    input: "{sentence}"
    demonstration: "{input}\tIt is {target} ."
    verbalizers: {unacceptable: not grammatical, acceptable: grammatical}
sources:
  local:
    labels: {0: unacceptable, 1: acceptable}
  hub:
    id: KaiLv/UDR_COLA
    labels: {0: unacceptable, 1: acceptable}
