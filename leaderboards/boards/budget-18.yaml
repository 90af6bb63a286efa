format: 1
title: A budget of 18 labels
about: >-
  InSQuaD's setting at a size for a CPU: an annotator chooses 18 rows of the pool to label, and the retriever has only
  those. As in the paper, generation is scored by ROUGE-1, and the oracle shows the model the answer.
  The model learns little from its prompt and each row has one annotation, so enter core-budget instead.
model: distilbert/distilgpt2
revision: 2290a62682d06624634c1f46a6ad5be0f47f38aa
data: local
pool_size: 300
limit: 100
budget: 18
k: 5
order: best-first
tasks:
  - {task: mrpc, hash: "43f04e314950b365"}
  - {task: sst5, template: insquad, hash: "5a523560492c644e"}
  - {task: mnli, template: insquad, hash: "96a61b533aaddb06"}
  - {task: dbpedia, template: insquad, hash: "ee42bdcbf91a1539"}
  - {task: rte, template: insquad, hash: "ced32559cc399293"}
  - {task: hellaswag, hash: "57d74fc0499bacc2"}
  - {task: mwoz, metric: rouge-1, hash: "c274d599f89c5231"}
  - {task: geoquery, metric: rouge-1, hash: "c2f7a063a3e0632c"}
  - {task: xsum, hash: "f4f15710d7cf6cdb"}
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
  - {name: InSQuaD-FL, retriever: "insquad-fl:checkpoint=d8c806f1"}
  - {name: InSQuaD-LD, retriever: "insquad-ld:checkpoint=5daff00f"}
  - {name: InSQuaD-GC, retriever: "insquad-gc:checkpoint=c2fea1e1"}
  - {name: Oracle, retriever: oracle-leak}
