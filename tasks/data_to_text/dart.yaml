# DART includes rows of E2E, so the two count as one corpus.
format: 1
name: dart
version: 1
family: data-to-text
corpus: e2e-dart
kind: generation
instruction: "Describe the table in natural language. "
decoding: {max_new_tokens: 96}
metrics: [bleu-4]
templates:
  udr:
    input: "{table}"
    demonstration: "Table: {input}\tSentence: {target}"
    cut: {share: 0.3}
sources:
  local:
    preprocessor: dart
    target: target
    references: references
  hub:
    id: KaiLv/UDR_DART
    columns: {table: question}
    target: target
    one_line: [target]
    references: references
    delimiter: "\n"
    drop_empty: true
