format: 1
title: Tickets
about: Model-written tickets, and a model with random weights.
model: model
budget: 6
k: 2
order: best-first
seeds: [0]
tasks:
  - {task: task.yaml, template: plain, metric: accuracy}
field:
  - {name: BM25, retriever: bm25}
