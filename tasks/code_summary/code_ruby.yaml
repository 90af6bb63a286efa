# Unseen in UDR's training.
format: 1
name: code_ruby
version: 1
family: code-summary
corpus: codesearchnet-ruby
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
    id: CM/codexglue_code2text_ruby
    preprocessor: code
    target: docstring
    drop_empty: true
