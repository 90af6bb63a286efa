format: 1
name: cosmosqa
version: 1
family: commonsense-reasoning
corpus: cosmosqa
kind: multiple-choice
instruction: "Answer the question based on the text. "
metrics: [accuracy]
templates:
  udr:
    input: "{context} {question}"
    demonstration: "{input}\tAnswer: {target}"
    cut: {share: 0.3, keep: end}
sources:
  local:
    choices: [answer0, answer1, answer2, answer3]
    positions: [0, 1, 2, 3]
  hub:
    id: KaiLv/UDR_CosmosQA
    test: validation
    input: "{question}"
    choices: choices
    delimiter: "\n"
    drop_empty: true
