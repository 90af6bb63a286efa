"""The functions that a task's source may name as its `preprocessor`."""

from kshot.data.sources import Preprocessor
from kshot.tasks.preprocessors import columns

PREPROCESSORS: dict[str, Preprocessor] = {
    "break": columns.numbered_steps,
    "code": columns.code_tokens,
    "come": columns.come,
    "commongen": columns.concepts,
    "comv": columns.comv,
    "copa": columns.copa_question,
    "dart": columns.triples,
    "geoquery": columns.table_schemas,
    "gsm8k": columns.without_calculator_notes,
    "hellaswag-letters": columns.lettered_endings,
    "mwoz": columns.dialogue_state,
    "rocstory": columns.rest_of_story,
    "udr-rte": columns.corrected_rte_question,
}
