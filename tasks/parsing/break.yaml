format: 1
name: break
version: 1
family: parsing
corpus: break
kind: generation
instruction: "Parse the sentence into logical form: "
decoding: {max_new_tokens: 160}
metrics: [exact-match-normalized]
templates:
  udr:
    input: "{question_text}"
    demonstration: "{input}\t1#) {target}"
sources:
  local:
    preprocessor: break
    target: steps
  hub:
    id: KaiLv/UDR_BREAK
    test: validation
    preprocessor: break
    target: steps
