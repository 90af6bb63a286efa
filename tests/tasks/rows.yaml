# Model-written rows, two per data folder, in the layout that `--data` reads: a demonstration, then a query.
sst2: [{sentence: "a warm , funny film ", label: 1}, {sentence: "two wasted hours", label: 0}]
sst5: [{text: "watchable , no more .", label: 2}, {text: "the finest film of its year .", label: 4}]
mr: [{text: "the jokes never land .", label: 0}, {text: "a small delight .", label: 1}]
cr: [{text: "the battery lasts all week .", label: 1}, {text: "the lid broke at once .", label: 0}]
amazon: [{content: "It leaked on the first day.", label: 0}, {content: "A good kettle, a little loud.", label: 3}]
yelp: [{text: "Cold soup and slow service.", label: 1}, {text: "The best noodles in town!", label: 4}]
tweet_sentiment: [{text: "The bus leaves at nine", label: 1}, {text: "Loving this sunshine", label: 2}]
financial_phrasebank: [{sentence: "Sales fell by a third .", label: 0}, {sentence: "Profit doubled .", label: 2}]
tweet_eval_emotion: [{text: "Who took my lunch AGAIN", label: 0}, {text: "Tomorrow will be better", label: 2}]
subj: [{text: "a baker inherits a lighthouse .", label: 0}, {text: "a charming mess .", label: 1}]
cola: [{sentence: "The dog chased the ball.", label: 1}, {sentence: "Ball the chased dog.", label: 0}]
agnews: [{text: "Rovers win the cup in extra time", label: 1}, {text: "New chip halves power use", label: 3}]
trec: [{text: "What does RAM stand for ?", coarse_label: 0}, {text: "Why does ice float ?", coarse_label: 2}]
dbpedia:
  - {title: "Elm College", content: " Elm College is a school in Elmton.", label: 1}
  - {title: "SS Heron", content: " SS Heron was a river steamer.", label: 5}
yahoo: [{question_title: "How do I reset my router?", topic: 4}, {question_title: "Is a cold catching?", topic: 2}]
mnli: &inference
  - {premise: "Ana bought three pears.", hypothesis: "Ana bought fruit.", label: 0}
  - {premise: "A man waits by a door.", hypothesis: "The man is a plumber.", label: 1}
snli: *inference
rte:
  - {sentence1: "The bridge opened in May.", sentence2: "The bridge is open.", label: 0}
  - {sentence1: "The mill closed.", sentence2: "The mill is hiring.", label: 1}
qnli:
  - {question: "When did the bridge open?", sentence: "The bridge opened in May.", label: 0}
  - {question: "Who built the mill?", sentence: "The mill stands by a river.", label: 1}
mrpc:
  - {sentence1: "Prices rose sharply.", sentence2: "There was a steep rise in prices.", label: 1}
  - {sentence1: "The mayor resigned.", sentence2: "The mayor won again.", label: 0}
copa:
  - {premise: "The road was wet.", question: cause, choice1: "It had rained.", choice2: "It was noon.", label: 0}
  - {premise: "I dropped the cup.", question: effect, choice1: "It filled.", choice2: "It broke.", label: 1}
cosmosqa:
  - {context: "I ran to the stop .", question: "Why did I run ?", label: 2,
     answer0: "To rest .", answer1: "To eat .", answer2: "To catch a bus .", answer3: "To read ."}
  - {context: "We lit the candles on her cake .", question: "What day is it ?", label: 0,
     answer0: "Her birthday .", answer1: "Tax day .", answer2: "Wash day .", answer3: "Pay day ."}
come:
  - {FalseSent: "He drank a brick.", OptionA: "Bricks are red.", OptionB: "Bricks are solid.", OptionC: "He is tall.",
     label: 1}
  - {FalseSent: "Fish ride bikes.", OptionA: "Bikes have bells.", OptionB: "Fish shine.", OptionC: "Fish have no legs.",
     label: 2}
comv:
  - {sent0: "He drank a brick.", sent1: "He drank some tea.", label: 0}
  - {sent0: "Fish swim.", sent1: "Fish ride bikes.", label: 1}
hellaswag:
  - {ctx: "A woman fills a kettle. She", endings: ["switches it on.", "wears it.", "plants it.", "posts it."], label: "0"}
  - {ctx: "A boy ties his skates. He", endings: ["eats them.", "sleeps.", "melts.", "steps onto the ice."], label: "3"}
break:
  - {question_text: "How many owls are white?", decomposition: "return owls ;return #1 that are  white ;return number of  #2"}
  - {question_text: "Name the ports of Peru.", decomposition: "return Peru ;return ports of #1"}
mtop:
  - {question: "wake me at six", logical_form: "[IN:CREATE_ALARM [SL:DATE_TIME at six ] ]"}
  - {question: "call Omar", logical_form: "[IN:CREATE_CALL [SL:CONTACT Omar ] ]"}
smcalflow:
  - {user_utterance: "what day is it", lispress: "(Yield (Today))"}
  - {user_utterance: "and the day after ?", lispress: "(Yield (Tomorrow))"}
cnndm:
  - {article: "Elmton's library reopened on Monday after a flood.", highlights: "Library reopens .\nIt had flooded ."}
  - {article: "A goat stopped trains for an hour.", highlights: "Goat halts trains .\nNobody was hurt ."}
pubmed:
  - {article: "we followed forty runners for a year .", abstract: "runners slept longer .\n more study is needed ."}
  - {article: "we compared two wound dressings .", abstract: "both dressings did equally well ."}
reddit_tifu:
  - {documents: "i took the wrong suitcase.\n\nit was full of socks.", tldr: "swapped my clothes for socks."}
  - {documents: "i salted the cake twice.", tldr: "ruined a cake."}
xsum:
  - {document: "The ferry is forty years old.\nA new one arrives in June.", summary: "An island is to get a new ferry."}
  - {document: "Rovers scored twice.\nThey now lead the league.", summary: "Rovers went top with a win."}
commongen:
  - {concepts: [cat, nap, sofa], target: "A cat naps on the sofa.", references: []}
  - {concepts: [kite, fly], target: "A girl flies a kite.", references: ["Kites fly high.", "A girl flies a kite."]}
rocstories:
  - {sentence1: "Mia lost her key.", sentence2: "She searched the car.", sentence3: "She searched the hall.",
     sentence4: "Then she sat down.", sentence5: "It was in her pocket."}
  - {sentence1: "Tom sowed beans.", sentence2: "He watered them.", sentence3: "They grew tall.",
     sentence4: "He picked a bowlful.", sentence5: "Dinner was a treat."}
code_go:
  - {code_tokens: [func, One, (, ), int, "{", return, "1", "}"], docstring_tokens: [One, returns, one, .]}
  - {code_tokens: [func, Idle, (, ), "{", "}"], docstring_tokens: [Idle, does, nothing, .]}
code_python:
  - {code: "def one():\n    'Return one.'\n    return 1", code_tokens: [def, one, (, ), ":", return, "1"],
     docstring_tokens: [Return, one, .]}
  - {code: "def idle():\n    'Do nothing.'\n    pass", code_tokens: [def, idle, (, ), ":", pass],
     docstring_tokens: [Do, nothing, .]}
code_java:
  - {code_tokens: [int, one, (, ), "{", return, "1", ;, "}"], docstring_tokens: [Returns, one, .]}
  - {code_tokens: [void, idle, (, ), "{", "}"], docstring_tokens: [Does, nothing, .]}
code_php: &function
  - {code_tokens: [function, one, (, ), "{", return, "1", ;, "}"], docstring_tokens: [Returns, one, .]}
  - {code_tokens: [function, idle, (, ), "{", "}"], docstring_tokens: [Does, nothing, .]}
code_javascript: *function
code_ruby:
  - {code_tokens: [def, one, "1", end], docstring_tokens: [Returns, one, .]}
  - {code_tokens: [def, idle, end], docstring_tokens: [Does, nothing, .]}
wikiauto:
  - {source: "The edifice was erected in 1900.", target: "It was built in 1900.", references: []}
  - {source: "Felines are carnivorous.", target: "Cats eat meat.", references: ["Cats eat meat.", "Cats like meat."]}
dart:
  - {tripleset: [[Elmton, RIVER, Ash], [Elmton, FOUNDED, "1820"]],
     annotations: {text: ["Elmton, on the Ash, was founded in 1820."]}}
  - {tripleset: [[Heron, TYPE, steamer]], annotations: {text: ["Heron is a steamer.", "The steamer is called Heron."]}}
e2e:
  - {meaning_representation: "name[Fig Tree], food[Greek]", human_reference: "Fig Tree serves Greek food.",
     references: ["Fig Tree serves Greek food."]}
  - {meaning_representation: "name[Anchor], eatType[pub]", human_reference: "Anchor is a pub.",
     references: ["Anchor is a pub.", "There is a pub called Anchor."]}
mwoz:
  - turns:
      speaker: [0, 1, 0]
      utterance: ["A hotel in the east, please.", "There is none.", "Then the north, at King's Lodge."]
      frames:
        - state: [{slots_values: {slots_values_name: [hotel-area], slots_values_list: [[east]]}}]
        - state: []
        - state: [{slots_values: {slots_values_name: [hotel-area, hotel-name], slots_values_list: [[north], ["king's lodge"]]}}]
  - turns:
      speaker: [0, 1]
      utterance: ["I need a taxi at 9:15.", "It is booked."]
      frames:
        - state: [{slots_values: {slots_values_name: [taxi-leaveat], slots_values_list: [["09:15"]]}}]
        - state: []
geoquery:
  - {question: "list all lakes", query: "SELECT name FROM lake ;", table_names: [lake],
     tables: ['{"columns": ["name", "area"]}']}
  - {question: "which peaks are in a state", query: "SELECT peak.name FROM peak , state ;", table_names: [peak, state],
     tables: ['{"columns": ["name"]}', '{"columns": ["name", "capital"]}']}
