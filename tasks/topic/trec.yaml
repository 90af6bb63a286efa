format: 1
name: trec
version: 1
family: topic
corpus: trec
kind: classification
instruction: "Topic of the question: "
labels: [description, entity, abbreviation, human, location, number]
metrics: [accuracy, macro-f1]
templates:
  udr:
    input: "{text}"
    demonstration: "{input}\tAnswer: {target} ."
    verbalizers:
      description: Description
      entity: Entity
      abbreviation: Expression
      human: Human
      location: Location
      number: Number
sources:
  builtin:
    file: trec
    labels: {0: abbreviation, 1: entity, 2: description, 3: human, 4: location, 5: number}
  local:
    target: coarse_label
    labels: {0: abbreviation, 1: entity, 2: description, 3: human, 4: location, 5: number}
  hub:
    id: KaiLv/UDR_TREC
    columns: {text: sentence}
    labels: {0: description, 1: entity, 2: abbreviation, 3: human, 4: location, 5: number}
