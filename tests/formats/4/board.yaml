format: 3
title: Tickets
about: Model-written tickets, and a model with random weights.
model: model
k: 2
tasks: [task.yaml]
field:
  - {name: Fitted, retriever: "fitted:encoder=none"}
