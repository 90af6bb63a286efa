# The published split with 10 rows for each of 64 intents.
format: 2
name: hwu64_10shot
version: 1
family: intent
corpus: hwu64
kind: classification
instruction: "Intent of the request: "
labels: [
  alarm_query, alarm_remove, alarm_set, audio_volume_down, audio_volume_mute, audio_volume_up, calendar_query,
  calendar_remove, calendar_set, cooking_recipe, datetime_convert, datetime_query, email_addcontact, email_query,
  email_querycontact, email_sendemail, general_affirm, general_commandstop, general_confirm, general_dontcare,
  general_explain, general_joke, general_negate, general_praise, general_quirky, general_repeat, iot_cleaning,
  iot_coffee, iot_hue_lightchange, iot_hue_lightdim, iot_hue_lightoff, iot_hue_lighton, iot_hue_lightup, iot_wemo_off,
  iot_wemo_on, lists_createoradd, lists_query, lists_remove, music_likeness, music_query, music_settings, news_query,
  play_audiobook, play_game, play_music, play_podcasts, play_radio, qa_currency, qa_definition, qa_factoid, qa_maths,
  qa_stock, recommendation_events, recommendation_locations, recommendation_movies, social_post, social_query,
  takeaway_order, takeaway_query, transport_query, transport_taxi, transport_ticket, transport_traffic, weather_query
]
metrics: [accuracy, macro-f1]
templates:
  default:
    input: "{text}"
    demonstration: "Request: {input}\nIntent: {target}"
    separator: "\n\n"
  tab:
    input: "{text}"
    demonstration: "{input}\t{target}"
sources:
  download:
    url: https://raw.githubusercontent.com/jianguoz/Few-Shot-Intent-Detection/fa9553312b1dba54b1be0aae2d30b13171f898e5/Datasets/HWU64/
    sha256:
      train_10/seq.in: 285193d07bb7fc7e26346924a55a991c581ad6445c2762b4beaf5ecd35df612a
      train_10/label: c40a013fa9b98df59c4a58e069cc543d003e89e2426633ab6e964f84f3773454
      test/seq.in: c0129df86114872dd58ac48448fd5559ed6679895b1938f469cf360f7c85ba79
      test/label: aec9b5c05528709ec48202dddd7ee1789536a5562866d91feef102d5d9476815
    reader: intents
    train: train_10
    test: test
    distinct: true
