format: 3
title: Standard
version: "1.0"
about: >-
  A model of the papers' size on eight tasks, each ranked by its field's metric. The tasks were chosen to
  cover few labels, many labels, parsing, SQL and JSON. Four of them shaped no setting of a built-in method:
  financial_phrasebank, tweet_eval_offensive, break_qdmr and scan. An entry may learn from the board's pools, and from no
  other rows of these tasks. There is one seed, so the score of Fixed is that of one set of four demonstrations.
model: HuggingFaceTB/SmolLM2-1.7B
revision: effd688a12921b4cc83e3312b6feb579f70f9c71
dtype: bfloat16
pool_size: 2000
limit: 200
k: 4
pools_only: true
tasks:
  - {task: mr_plain, hash: "fcbf10036efc53eb"}
  - {task: financial_phrasebank, hash: "104f72893e92daa0"}
  - {task: tweet_eval_offensive, hash: "ac135826d81e4569"}
  - {task: hwu64_10shot, hash: "662de291f02b4487"}
  - {task: break_qdmr, metric: exact-match-normalized, partial_credit: rouge-l, hash: "ad5ee93cb79819b9"}
  - {task: scan, metric: exact-match, partial_credit: rouge-l, hash: "42f17a411bc7e025"}
  - {task: geoquery_compositional, metric: execution-accuracy, partial_credit: rouge-l, hash: "c2d549185c7dcd8b"}
  - {task: snips, metric: json-match, partial_credit: json-f1, hash: "b41df8e16b67ccad"}
field:
  - {name: Zero-shot, retriever: zero-shot}
  - {name: Random, retriever: random}
  - {name: Fixed, retriever: fixed}
  - {name: BM25, retriever: bm25}
  - {name: SBERT, retriever: sbert}
  - {name: Set-BSR, retriever: set-bsr}
  - {name: EPR, retriever: epr, checkpoint: ../checkpoints/standard/epr}
  - {name: CEIL, retriever: ceil, checkpoint: ../checkpoints/standard/ceil}
  - {name: UDR, retriever: udr, checkpoint: ../checkpoints/standard/udr}
  - {name: InSQuaD-LD, retriever: insquad-ld}
  - {name: Fitted, retriever: fitted}
