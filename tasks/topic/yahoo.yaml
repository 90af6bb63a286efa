format: 1
name: yahoo
version: 1
family: topic
corpus: yahoo
kind: classification
instruction: "Topic of the text: "
labels:
  - Society & Culture
  - Science & Mathematics
  - Health
  - Education & Reference
  - Computers & Internet
  - Sports
  - Business & Finance
  - Entertainment & Music
  - Family & Relationships
  - Politics & Government
metrics: [accuracy, macro-f1]
templates:
  udr:
    input: "{text}"
    demonstration: "{input}\tTopic: {target}."
    cut: {share: 0.25}
sources:
  local:
    # The question's title alone. UDR's copy has the best answer too.
    columns: {text: question_title}
    target: topic
    labels:
      0: Society & Culture
      1: Science & Mathematics
      2: Health
      3: Education & Reference
      4: Computers & Internet
      5: Sports
      6: Business & Finance
      7: Entertainment & Music
      8: Family & Relationships
      9: Politics & Government
  hub:
    id: KaiLv/UDR_Yahoo
    columns: {text: sentence}
    labels:
      0: Society & Culture
      1: Science & Mathematics
      2: Health
      3: Education & Reference
      4: Computers & Internet
      5: Sports
      6: Business & Finance
      7: Entertainment & Music
      8: Family & Relationships
      9: Politics & Government
    drop_empty: true
