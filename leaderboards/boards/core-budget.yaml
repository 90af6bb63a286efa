format: 3
title: Core, with 18 labels
about: >-
  InSQuaD's setting on four tasks of core: an annotator chooses 18 rows to label, and the retriever has only those.
  Each annotates five draws of the pool, and the intervals cover that luck. NT means not trained. Untrained, InSQuaD-FL and
  InSQuaD-GC choose and retrieve exactly as the annotators MFL and GC do, so each pair has one row.
  Random labels and retrieves at random. The other annotators retrieve with SBERT.
model: HuggingFaceTB/SmolLM2-135M
revision: 93efa2f097d58c2a74874c7e644dbc9b0cee75a2
pool_size: 300
limit: 60
budget: 18
draws: 5
k: 5
order: best-first
tasks:
  - {task: trec, hash: "bb98de9237d9596b"}
  - {task: sst5, hash: "9c2ecb0e575ce68b"}
  - {task: geoquery_question, metric: rouge-l, hash: "55f7c654c7c64d51"}
  - {task: snips, metric: rouge-l, hash: "71de06152807d08c"}
field:
  - {name: Zero-shot, retriever: zero-shot}
  - {name: Random, retriever: random}
  - {name: Random labels, retriever: sbert}
  - {name: Diversity, retriever: sbert, annotator: diversity}
  - {name: Least confidence, retriever: sbert, annotator: least-confidence}
  # A row votes for 5% of a draw, as in the paper. Its 150 neighbours would be nearly all of these 159 rows.
  - {name: Vote-k, retriever: sbert, annotator: "vote-k:neighbours=8"}
  - {name: IDEAL, retriever: sbert, annotator: ideal}
  - {name: InSQuaD-FL (NT) or MFL, retriever: insquad-fl-nt}
  - {name: InSQuaD-GC (NT) or GC, retriever: insquad-gc-nt}
  - {name: InSQuaD-LD (NT), retriever: insquad-ld-nt}
  - {name: InSQuaD-FL, retriever: insquad-fl}
  - {name: InSQuaD-GC, retriever: insquad-gc}
  - {name: InSQuaD-LD, retriever: insquad-ld}
