# The task cnndm with the authors' length: inputs keep 900 of the board's 1,950 tokens.
format: 1
name: cnndm
version: 1
family: summary
corpus: cnndm
kind: generation
instruction: "Summarize the text: "
decoding: {max_new_tokens: 160}
metrics: [rouge-l, rouge-1, rouge-2]
templates:
  udr:
    input: "{article}"
    demonstration: "{input}\tTL;DR: {target}"
    cut: {share: 0.462}
sources:
  local:
    target: highlights
    one_line: [highlights]
  hub:
    id: KaiLv/UDR_CNNDailyMail
    target: highlights
    one_line: [highlights]
    drop_empty: true
