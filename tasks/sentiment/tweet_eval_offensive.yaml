# The tweets are unfiltered, and a third of them are abusive.
format: 2
name: tweet_eval_offensive
version: 1
family: sentiment
corpus: tweet_eval_offensive
kind: classification
instruction: "Tone of the tweet: "
labels: [inoffensive, offensive]
metrics: [accuracy, macro-f1]
templates:
  default:
    input: "{text}"
    demonstration: "Tweet: {input}\nTone: {target}"
    separator: "\n\n"
  tab:
    input: "{text}"
    demonstration: "{input}\t{target}"
sources:
  download:
    url: https://raw.githubusercontent.com/cardiffnlp/tweeteval/4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66/datasets/offensive/
    sha256:
      train_text.txt: 78a7a32e38b10af7d8970b008bf17f661c8d0a90dad145fa0fa6a944669650db
      train_labels.txt: c0b7d6ebdaa4ebcf6fc557ef1e775d92eda160218a0e3b1dd48eb8234dc892a6
      test_text.txt: 25b08c3333c26190f1023961c4508ec9aab24d4722b1a3ea7a6040724c120547
      test_labels.txt: 41d05a7aa0b01f5dafab21b95adb4f979cb4226c046ff315702774d10dac1605
    reader: tweeteval
    train: train
    test: test
    labels: {0: inoffensive, 1: offensive}
    distinct: true
