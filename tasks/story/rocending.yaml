format: 1
name: rocending
version: 1
family: story
corpus: rocstories
kind: generation
instruction: "An unfinished story: "
decoding: {max_new_tokens: 32}
metrics: [bleu-1, bleu-2]
templates:
  udr:
    input: "{sentence1} {sentence2} {sentence3} {sentence4}"
    demonstration: "Beginning of the story: {input}\tEnd of the story: {target}"
sources:
  local:
    folder: rocstories
    target: sentence5
  hub:
    id: KaiLv/UDR_RocEnding
    target: target
    one_line: [target]
    input: "{question}"
    drop_empty: true
