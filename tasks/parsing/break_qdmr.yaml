# Break's development file, split by kshot.
format: 2
name: break_qdmr
version: 1
family: parsing
corpus: break
kind: generation
instruction: "Parse the sentence into logical form: "
decoding: {max_new_tokens: 160}
metrics: [exact-match-normalized, rouge-l]
templates:
  default:
    input: "{question_text}"
    demonstration: "Question: {input}\nSteps: 1#) {target}"
    separator: "\n\n"
  tab:
    input: "{question_text}"
    demonstration: "{input}\t1#) {target}"
sources:
  download:
    url: https://raw.githubusercontent.com/allenai/Break/cef3ed359754e5b0942bb1f90e6b12586898d593/break_dataset/QDMR/
    sha256:
      dev.csv: 185a6da3a899a0b75b1590b23e27f0b0f7325857d98005ae8350ef246a623b43
    train: dev.csv
    preprocessor: break
    target: steps
    distinct: true
