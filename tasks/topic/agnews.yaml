format: 1
name: agnews
version: 1
family: topic
corpus: agnews
kind: classification
instruction: "Topic of the text: "
labels: [World, Sports, Business, Technology]
metrics: [accuracy, macro-f1]
templates:
  udr:
    input: "{text}"
    demonstration: "{input}\tTopic: {target}."
    cut: {share: 0.25}
sources:
  builtin:
    file: agnews
    labels: {0: World, 1: Sports, 2: Business, 3: Technology}
  local:
    labels: {0: World, 1: Sports, 2: Business, 3: Technology}
  hub:
    id: KaiLv/UDR_AGNews
    columns: {text: sentence}
    labels: {0: World, 1: Sports, 2: Business, 3: Technology}
    drop_empty: true
