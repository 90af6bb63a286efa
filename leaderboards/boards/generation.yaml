format: 1
title: Generation from a full pool
about: >-
  Two parsing tasks and two that put data into words, at a size for a CPU. The model is small enough to fail most
  parses whatever it is shown, so enter core instead.
model: distilbert/distilgpt2
revision: 2290a62682d06624634c1f46a6ad5be0f47f38aa
data: local
pool_size: 1000
limit: 100
k: 4
tasks:
  - {task: break, hash: "a73525a5d9031f73"}
  - {task: e2e, hash: "b7fa06eb6b033cff"}
  - {task: geoquery, hash: "491fca5c50b01928"}
  - {task: commongen, hash: "1a6139c042b2549c"}
field:
  - {name: Random, retriever: random}
  - {name: BM25, retriever: bm25}
  - {name: SBERT, retriever: sbert}
  - {name: UDR, retriever: "udr:checkpoint=25988363"}
