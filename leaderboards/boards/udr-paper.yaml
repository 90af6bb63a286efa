format: 3
title: UDR's protocol
version: "2.0"
about: >-
  The model and the 35 training tasks of Li et al. (2023). Generation gets as many demonstrations as fit. A summary's
  input keeps 900 tokens, as the authors' does, and other long inputs keep 400 or more. It needs a GPU and the hub's
  data, and has only been run in miniature. The UDR that comes with kshot is a small one: for the paper's UDR, EPR and
  DR-Target, train them with the preset "paper" and name their checkpoints.
model: EleutherAI/gpt-neo-2.7B
dtype: float16
data: hub
k: 8
max_tokens: 1600
tasks:
  - sst2
  - sst5
  - mr
  - cr
  - amazon
  - yelp
  - agnews
  - trec
  - dbpedia
  - yahoo
  - mnli
  - snli
  - rte
  - subj
  - cola
  - copa
  - cosmosqa
  - come
  - comv
  - {task: break, k: 100, max_tokens: 1950}
  - {task: mtop, k: 100, max_tokens: 1950}
  - {task: smcalflow, k: 100, max_tokens: 1950}
  - {task: udr-paper/cnndm.yaml, k: 100, max_tokens: 1950}
  - {task: udr-paper/pubmed.yaml, k: 100, max_tokens: 1950}
  - {task: udr-paper/reddit_tifu.yaml, k: 100, max_tokens: 1950}
  - {task: commongen, k: 100, max_tokens: 1950}
  - {task: rocstory, k: 100, max_tokens: 1950}
  - {task: rocending, k: 100, max_tokens: 1950}
  - {task: code_go, k: 100, max_tokens: 1950}
  - {task: code_python, k: 100, max_tokens: 1950}
  - {task: code_java, k: 100, max_tokens: 1950}
  - {task: code_php, k: 100, max_tokens: 1950}
  - {task: wikiauto, k: 100, max_tokens: 1950}
  - {task: dart, k: 100, max_tokens: 1950}
  - {task: e2e, k: 100, max_tokens: 1950}
field:
  - {name: Random, retriever: random}
  - {name: BM25, retriever: bm25}
  - {name: SBERT, retriever: "sbert:encoder=sentence-transformers/paraphrase-mpnet-base-v2"}
  - {name: Instructor, retriever: instructor}
  - {name: UDR (small), retriever: udr}
