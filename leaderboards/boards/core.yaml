format: 3
title: Core
about: >-
  A model that learns from its prompt, on eight tasks whose data is built in or pinned, so anyone can enter.
  A rule chose the tasks and k on development rows. Every generation task is scored by ROUGE-L,
  which gives credit for part of an answer: it is not the share of right parses. There is one seed, so the score of
  Fixed is that of one set of four demonstrations, and another set could score otherwise.
model: HuggingFaceTB/SmolLM2-135M
revision: 93efa2f097d58c2a74874c7e644dbc9b0cee75a2
pool_size: 2000
limit: 250
k: 4
tasks:
  - {task: trec, hash: "8093570a766ad7d8"}
  - {task: clinc150, hash: "953a2523caef3eb9"}
  - {task: sst5, hash: "26749cd7dabc3b38"}
  - {task: geoquery_question, metric: rouge-l, hash: "01f2d84dc88866dd"}
  - {task: snips, metric: rouge-l, hash: "39b5da11d4ce30e8"}
  - {task: smcalflow_first, metric: rouge-l, hash: "d344d963a4fe5fbc"}
  - {task: e2e_nlg, metric: rouge-l, hash: "7861fcefd4cfbb65"}
  - {task: nl2bash, metric: rouge-l, hash: "8879a593634a654f"}
field:
  - {name: Zero-shot, retriever: zero-shot}
  - {name: Random, retriever: random}
  - {name: Fixed, retriever: fixed}
  - {name: BM25, retriever: bm25}
  - {name: SBERT, retriever: sbert}
  - {name: Hybrid, retriever: hybrid}
  - {name: DPP, retriever: dpp}
  - {name: Set-BSR, retriever: set-bsr}
  - {name: UDR, retriever: udr}
  - {name: InSQuaD-LD, retriever: insquad-ld}
  - {name: Fitted, retriever: fitted}
