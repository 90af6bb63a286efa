# The task pubmed with the authors' length: inputs keep 900 of the board's 1,950 tokens.
format: 1
name: pubmed
version: 1
family: summary
corpus: pubmed
kind: generation
instruction: "Summarize the text: "
decoding: {max_new_tokens: 256}
metrics: [rouge-l, rouge-1, rouge-2]
templates:
  udr:
    input: "{article}"
    demonstration: "{input}\tTL;DR: {target}"
    cut: {share: 0.462}
sources:
  local:
    target: abstract
    one_line: [abstract]
  hub:
    id: KaiLv/UDR_PubMed
    columns: {article: question}
    target: target
    one_line: [target]
    drop_empty: true
