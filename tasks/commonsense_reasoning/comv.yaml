format: 1
name: comv
version: 1
family: commonsense-reasoning
corpus: comve
kind: multiple-choice
metrics: [accuracy]
templates:
  udr:
    input: "Which statement of the two is against common sense? Statement 1: {sent0} Statement 2: {sent1}"
    demonstration: "{input}\tAnswer: {target}"
sources:
  local:
    preprocessor: comv
    choices: options
    positions: [0, 1]
  hub:
    id: KaiLv/UDR_ComV
    input: "{question}"
    choices: choices
    delimiter: "\n"
