# DART includes rows of E2E, so the two count as one corpus.
format: 1
name: e2e
version: 1
family: data-to-text
corpus: e2e-dart
kind: generation
instruction: "Describe the table in natural language. "
decoding: {max_new_tokens: 80}
metrics: [bleu-4]
templates:
  udr:
    input: "{table}"
    demonstration: "Table: {input}\tSentence: {target}"
sources:
  local:
    columns: {table: meaning_representation}
    target: human_reference
    references: references
    one_line: [human_reference]
  hub:
    id: KaiLv/UDR_E2E
    columns: {table: question}
    target: target
    one_line: [target]
    references: references
    delimiter: "\n"
    drop_empty: true
