# The task reddit_tifu with the authors' length: inputs keep 900 of the board's 1,950 tokens.
format: 1
name: reddit_tifu
version: 1
family: summary
corpus: reddit_tifu
kind: generation
instruction: "Summarize the text: "
decoding: {max_new_tokens: 96}
metrics: [rouge-l, rouge-1, rouge-2]
templates:
  udr:
    input: "{documents}"
    demonstration: "{input}\tTL;DR: {target}"
    cut: {share: 0.462}
sources:
  local:
    target: tldr
    one_line: [tldr]
  hub:
    id: KaiLv/UDR_Reddit
    columns: {documents: question}
    target: target
    one_line: [target]
    drop_empty: true
