"""Holds a new selector to the record that it was made of, before it is saved."""

from kshot.checkpoints.manifest import MANIFEST, Manifest
from kshot.data.task import Task
from kshot.errors import KshotError, log
from kshot.prompting.builder import PromptBuilder
from kshot.results.records import Record, prompt_hash
from kshot.selector import counting
from kshot.selector.bundle import Bundle
from kshot.selector.selector import Selector

_ROWS = 50
_NEAR_TIES = 0.1  # the share of rows that rounding on other hardware may be blamed for


def check(selector: Selector, bundle: Bundle, record: Record, task: Task) -> None:
    """A record has no hash of a plugin's code or of a tokenizer, so only their answers can show a change."""
    _check_checkpoints(bundle, record)
    hidden = {} if record.result.protocol.allow_overlap else task.twins  # their own rows, which a selector shows
    samples = [sample for sample in record.samples if sample.id not in hidden][:_ROWS]
    recipe, by_id = bundle.recipe, {row.query.id: row.query for row in task.rows}
    queries = [by_id[sample.id] for sample in samples]
    tokenizer = counting.restore(recipe.counting, bundle.files)
    builder = PromptBuilder(recipe.task, recipe.template, tokenizer, recipe.prompt)
    differing = []
    for query, ranked, sample in zip(queries, selector.select(queries), samples, strict=True):
        built = builder.build(query, ranked, recipe.seed)
        prompts = [tokenizer.render(request.prompt) for request in built.recorded(builder.scoring)]
        if [demo.id for demo in built.demos] != sample.demos:
            differing.append(query.id)
        elif built.tokens != sample.tokens or prompt_hash(prompts) != sample.prompt_hash:
            raise KshotError(
                f"The prompt for {query.id} is no longer what the run scored, so the tokenizer or the chat template "
                f"of {recipe.counting.model} has changed. Put it back, or repeat the run."
            )
    if differing:
        found = f"{len(differing)} of {len(queries)} rows, such as {differing[0]}, now get other demonstrations"
        if len(differing) > _NEAR_TIES * len(queries):
            raise KshotError(
                f"{found}. Either {recipe.retriever} or the model's tokenizer has changed since, or the retriever's "
                "answers are not repeatable, which `kshot check` tests. Undo the change, or repeat the run."
            )
        log.warning("%s. Near ties can fall the other way on other hardware; a changed retriever does this too.", found)


def _check_checkpoints(bundle: Bundle, record: Record) -> None:
    recorded = {each.weights_hash for each in record.result.method.checkpoints}
    for name, place in bundle.borrowed.checkpoints.items():
        if recorded and Manifest.model_validate_json(bundle.files[f"{place}/{MANIFEST}"]).weights_hash not in recorded:
            raise KshotError(
                f"The checkpoint {name.strip(':')} has changed since the run. Put it back, or repeat the run."
            )
