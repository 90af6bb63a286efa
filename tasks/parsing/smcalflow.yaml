format: 1
name: smcalflow
version: 1
family: parsing
corpus: smcalflow
kind: generation
instruction: "Parse the sentence into logical form: "
decoding: {max_new_tokens: 320}
metrics: [exact-match]
templates:
  udr:
    input: "{user_utterance}"
    demonstration: "{input}\t{target}"
sources:
  local:
    target: lispress
  hub:
    id: KaiLv/UDR_SMCalFlow
    test: validation
    target: lispress
    drop_empty: true
