format: 1
name: mwoz
version: 1
family: dialogue
corpus: multiwoz
kind: generation
decoding: {max_new_tokens: 160}
metrics: [joint-goal-accuracy, rouge-1]
templates:
  insquad:
    input: "{dialogue}"
    demonstration: "{input}\nAnswer: {target}"
    cut: {share: 0.35, keep: end}
sources:
  local:
    # A dialogue that never fills a slot has no target.
    preprocessor: mwoz
    target: state
    drop_empty: true
  hub:
    # The main branch has only a loading script, which `datasets` no longer runs.
    id: pfb30/multi_woz_v22
    revision: refs/convert/parquet
    data_dir: v2.2
    test: validation
    preprocessor: mwoz
    target: state
    drop_empty: true
