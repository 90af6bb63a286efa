format: 1
name: rocstory
version: 1
family: story
corpus: rocstories
kind: generation
instruction: "Beginning of the story: "
decoding: {max_new_tokens: 80}
metrics: [bleu-1, bleu-2]
templates:
  udr:
    input: "{sentence1}"
    demonstration: "Beginning of the story: {input}\tRest of the story: {target}"
sources:
  local:
    folder: rocstories
    preprocessor: rocstory
    target: rest
  hub:
    id: KaiLv/UDR_RocStory
    columns: {sentence1: question}
    target: target
    one_line: [target]
    drop_empty: true
