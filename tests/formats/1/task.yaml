format: 1
name: tickets
version: 1
family: support
corpus: tickets
kind: classification
instruction: "Route the ticket: "
labels: [billing, bug, delivery]
metrics: [accuracy, macro-f1]
templates:
  plain:
    input: "{text}"
    demonstration: "{input}\nTopic: {target}"
    separator: "\n\n"
    cut: {share: 0.25, keep: end}
sources:
  files: {train: pool.csv, test: rows.csv}
