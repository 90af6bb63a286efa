format: 1
name: come
version: 1
family: commonsense-reasoning
corpus: comve
kind: multiple-choice
metrics: [accuracy]
templates:
  udr:
    input: "Select the most corresponding reason why this statement is against common sense. {FalseSent} Options: A. {OptionA} B. {OptionB} C. {OptionC}"
    demonstration: "{input}\tAnswer: {target}"
sources:
  local:
    preprocessor: come
    choices: options
    positions: [0, 1, 2]
  hub:
    id: KaiLv/UDR_ComE
    input: "{question}"
    choices: choices
    delimiter: "\n"
