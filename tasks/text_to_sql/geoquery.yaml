format: 1
name: geoquery
version: 1
family: text-to-sql
corpus: geoquery
kind: generation
decoding: {max_new_tokens: 256}
metrics: [exact-match-normalized, execution-accuracy, rouge-1]
templates:
  insquad:
    input: "{schema}\nQuestion: {question}"
    demonstration: "{input}\nQuery: {target}"
    cut: {share: 0.25, keep: end}
sources:
  local:
    preprocessor: geoquery
    target: query
  hub:
    id: vaishali/geoQuery-tableQA
    test: validation
    preprocessor: geoquery
    target: query
