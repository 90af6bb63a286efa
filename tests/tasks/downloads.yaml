# Model-written files in the layouts of the public ones, by the last part of their names. A list or a mapping is
# saved as JSON, and as JSON Lines where the name says so.
geography.json:
  - query-split: train
    sql: ['SELECT AREA FROM STATE WHERE NAME = "state_name0" ;', "a variant"]
    sentences:
      - {question-split: train, text: how vast is state_name0, variables: {state_name0: new elm}}
  - query-split: test
    sql: ['SELECT 1 FROM BORDER WHERE A = "state_name0" AND B = "state_name01" ;']
    sentences:
      - question-split: test
        text: does state_name0 touch state_name01
        variables: {state_name0: oak, state_name01: ash}
train_PlayMusic_full.json:
  PlayMusic:
    - data:
        - {text: "Play\n"}
        - {text: "Zoë Elm ", entity: artist}
        - {text: " or "}
        - {text: The Herons, entity: artist}
validate_RateBook.json:
  RateBook: [{data: [{text: "Give it "}, {text: four, entity: rating_value}]}]
test.tsv:
  cogs: "Ana sang .\tsing . agent ( x _ 1 , Ana )\tin_distribution\nBo ran .\trun . agent ( x _ 1 , Bo )\tin_distribution\n"
  goemotions: "\"Thanks, \"\"chef\"\"!\"\t15\tc2\n"
dev.tsv: "Ha, I adore this\t1,18\tc1\n"
tasks_train_length.txt: "IN: hop left OUT: I_TURN_LEFT I_HOP\n"
tasks_test_simple.txt: "IN: hop left OUT: I_TURN_LEFT I_HOP\nIN: hop twice OUT: I_HOP I_HOP\n"
tasks_test_length.txt: "IN: hop right twice OUT: I_TURN_RIGHT I_HOP I_TURN_RIGHT I_HOP\n"
valid.dataflow_dialogues.jsonl.zip:
  - turns:
      - {skip: false, user_utterance: {original_text: "Anything on today?"}, lispress: (Yield (Events (Today)))}
      - {skip: false, user_utterance: {original_text: "And the day after?"}, lispress: (Revise (Tomorrow))}
  - turns: [{skip: true, user_utterance: {original_text: "Hm"}, lispress: (Pleasantry)}]
  - turns: [{skip: false, user_utterance: {original_text: "Order a pizza"}, lispress: (Fence)}]
all.nl: "Greet the user\nSay hello\nShow the date\n"
all.cm: "echo “hello”\necho 'hello'\ndate\n"
devset.csv: "mr,ref\r\n\"name[Elm], food[Thai]\",Elm serves Thai food.\r\n\"name[Elm], food[Thai]\",Elm is Thai.\r\n"
testset_w_refs.csv: "mr,ref\nname[Oak],It is called Oak.\nname[Oak],Its name is Oak.\n"
data_small.json:
  oos_train: [[who won in 1950, oos]]
  train: [[toss one for me, flip_coin], [Certainly!, "yes"]]
  test: [[certainly, "yes"]]
train.jsonl:
  - {question: "A box has 600 pins. How many have two?", answer: "2 * 600 = <<2*600=1200>>1,200 pins.\n#### 1,200"}
test.jsonl:
  - {question: "Bo eats 1 of 3 figs. How many are left?", answer: "3 - 1 = <<3-1=2>>2\n#### 2"}
dev.csv: "question_text,decomposition\r\nred cubes?,return cubes ;return #1 that are  red\r\nany cones?,return cones\r\n"
hwu64/train:
  seq.in: "wake me at six\n"
  label: "alarm_set\n"
hwu64/test:
  seq.in: "is it raining\n"
  label: "weather_query\n"
clinc150/train:
  seq.in: "toss one for me\n"
  label: "flip_coin\n"
clinc150/test:
  seq.in: "certainly\n"
  label: "yes\n"
train_text.txt: "@user what a fine day \n"
train_labels.txt: "0\n"
test_text.txt: "@user you are a clown \n"
test_labels.txt: "1\n"
