format: 1
title: Retrieval from a full pool
about: >-
  UDR's setting at a size for a CPU: every row of the pool has a label. The data comes with kshot, so anyone can
  reproduce each figure. Its splits are kshot's own. The model does little more than repeat the demonstrations'
  commonest label, so enter core instead.
model: openai-community/gpt2
revision: 607a30d783dfa663caf39e06633721c8d4cfcd7e
data: builtin
pool_size: 2000
limit: 200
k: 8
seeds: [0, 1, 2]
tasks:
  - {task: trec, hash: "6a63e45d30086b91"}
  - {task: sst5, hash: "3bd1fc7640d2839d"}
  - {task: subj, hash: "00ac91c92c49fa34"}
  - {task: agnews, hash: "1483a9fa03a57ee1"}
field:
  - {name: Zero-shot, retriever: zero-shot}
  - {name: Random, retriever: random}
  - {name: BM25, retriever: bm25}
  - {name: SBERT, retriever: sbert}
  - {name: MMR, retriever: mmr}
  - {name: DPP, retriever: dpp}
  - {name: EPR, retriever: epr}
  - {name: UDR, retriever: "udr:checkpoint=25988363"}
  - {name: InSQuaD-LD, retriever: "insquad-ld:checkpoint=5daff00f"}
  - {name: ConE, retriever: cone}
  - {name: Unified UDR, retriever: udr}
  - {name: Fitted, retriever: fitted}
