format: 1
name: copa
version: 1
family: commonsense-reasoning
corpus: copa
kind: multiple-choice
instruction: "Answer the question based on the text. "
metrics: [accuracy]
templates:
  udr:
    input: "{premise} {question}"
    demonstration: "{input}\tAnswer: {target}"
sources:
  local:
    preprocessor: copa
    choices: [choice1, choice2]
    positions: [0, 1]
  hub:
    id: KaiLv/UDR_COPA
    input: "{question}"
    choices: choices
    delimiter: "\n"
