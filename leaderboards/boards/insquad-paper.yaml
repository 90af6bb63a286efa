format: 3
title: InSQuaD's protocol
about: >-
  The model, tasks and sizes of Nanda, Majee and Iyer (2025), with kshot's evaluator. It needs a GPU, the hub's data and
  access to Gemma, and has only been run in miniature. The encoders are kshot's small ones; the paper's are larger.
model: google/gemma-2b
dtype: bfloat16
data: hub
pool_size: 3000
limit: 256
budget: 18
k: 5
order: best-first
seeds: [0, 1, 2]
tasks:
  - {task: mrpc}
  - {task: sst5, template: insquad}
  - {task: mnli, template: insquad}
  - {task: dbpedia, template: insquad}
  - {task: rte, template: insquad}
  - {task: hellaswag, template: insquad-letters}
  - {task: mwoz, metric: rouge-1}
  - {task: geoquery, metric: rouge-1}
  - {task: xsum}
field:
  - {name: Zero-shot, retriever: zero-shot}
  - {name: Random, retriever: random}
  - {name: Diversity, retriever: sbert, annotator: diversity}
  - {name: Least confidence, retriever: sbert, annotator: least-confidence}
  - {name: MFL, retriever: sbert, annotator: mfl}
  - {name: GC, retriever: sbert, annotator: gc}
  - {name: Vote-k, retriever: sbert, annotator: vote-k}
  - {name: IDEAL, retriever: sbert, annotator: ideal}
  - {name: InSQuaD-FL (NT), retriever: insquad-fl-nt}
  - {name: InSQuaD-LD (NT), retriever: insquad-ld-nt}
  - {name: InSQuaD-GC (NT), retriever: insquad-gc-nt}
  - {name: InSQuaD-FL, retriever: insquad-fl}
  - {name: InSQuaD-LD, retriever: insquad-ld}
  - {name: InSQuaD-GC, retriever: insquad-gc}
  - {name: Oracle, retriever: oracle-leak}
