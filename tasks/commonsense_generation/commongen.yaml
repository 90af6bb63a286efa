format: 1
name: commongen
version: 1
family: commonsense-generation
corpus: commongen
kind: generation
instruction: "Generate a sentence using these concepts: "
decoding: {max_new_tokens: 48}
metrics: [bleu-3, bleu-4]
templates:
  udr:
    input: "{concepts}"
    demonstration: "Generate a sentence using these concepts: {input}\tGenerated sentence: {target}"
sources:
  local:
    preprocessor: commongen
    target: target
    references: references
  hub:
    id: KaiLv/UDR_CommonGen
    test: validation
    columns: {concepts: joined_concepts}
    target: target
    references: references
