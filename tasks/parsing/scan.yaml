# The simple split's test file, split by kshot. It does not test compositional generalisation.
format: 2
name: scan
version: 1
family: parsing
corpus: scan
kind: generation
instruction: "Turn the command into actions: "
decoding: {max_new_tokens: 160}
metrics: [exact-match, rouge-l]
templates:
  default:
    input: "{command}"
    demonstration: "Command: {input}\nActions: {target}"
    separator: "\n\n"
  tab:
    input: "{command}"
    demonstration: "{input}\t{target}"
sources:
  download:
    url: https://raw.githubusercontent.com/brendenlake/SCAN/c4b756cbc010d75c912f16c42c8f15dc6b7e6c8f/simple_split/
    sha256:
      tasks_test_simple.txt: 1fe1c8f5a19d0dc40e41bab94278f45f66f3dc415a978bd29855a23440610fc6
    reader: scan
    train: tasks_test_simple.txt
    target: actions
    distinct: true
