format: 1
name: code_python
version: 1
family: code-summary
corpus: codesearchnet-python
kind: generation
instruction: "Comment on the code. "
decoding: {max_new_tokens: 128}
metrics: [bleu-1, bleu-4]
templates:
  udr:
    input: "{code}"
    demonstration: "Code: {input}\tComment: {target}"
    cut: {share: 0.25}
sources:
  local:
    preprocessor: code
    target: docstring
  hub:
    id: KaiLv/UDR_Python
    columns: {code: question}
    target: target
    one_line: [target]
    drop_empty: true
