format: 3
title: Tickets
about: Model-written tickets with near copies, and a model with random weights.
model: model
k: 2
scoring: generation
tasks: [task.yaml]
field:
  - {name: BM25, retriever: bm25}
