format: 1
name: wikiauto
version: 1
family: simplification
corpus: wikiauto
kind: generation
instruction: "Simplify the text: "
decoding: {max_new_tokens: 96}
metrics: [sari]
templates:
  udr:
    input: "{source}"
    demonstration: "Simplify the text: {input}\tSimplified text: {target}"
    cut: {share: 0.25}
  udr-turk:
    # The same prompt, evaluated on TurkCorpus's references instead of ASSET's.
    input: "{source}"
    demonstration: "Simplify the text: {input}\tSimplified text: {target}"
    cut: {share: 0.25}
    sources:
      local:
        test: test_turk
        target: target
        references: references
      hub:
        id: KaiLv/UDR_WikiAuto
        test: test_turk
        target: target
        references: references
        drop_empty: true
sources:
  local:
    target: target
    references: references
  hub:
    id: KaiLv/UDR_WikiAuto
    test: test_asset
    target: target
    references: references
    drop_empty: true
