format: 1
name: mtop
version: 1
family: parsing
corpus: mtop
kind: generation
instruction: "Parse the sentence into logical form: "
decoding: {max_new_tokens: 160}
metrics: [exact-match]
templates:
  udr:
    input: "{question}"
    demonstration: "{input}\t{target}"
sources:
  local:
    target: logical_form
  hub:
    id: KaiLv/UDR_MTOP
    target: logical_form
