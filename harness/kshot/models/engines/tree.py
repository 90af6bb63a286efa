"""The fast engine: all requests go into one trie, so every shared prefix is computed once, and nothing is padded."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kshot.models.engines import attention
from kshot.models.engines.base import Engine, log_probabilities
from kshot.models.engines.blocks import AttentionBlock, Memory, OutputsBlock, RowBlock, TrieBlock
from kshot.models.engines.drafting import Output
from kshot.models.engines.jobs import Generated, GenerationJob, LogProbs, ScoringJob
from kshot.models.engines.swaps import ReadRows, speed_up
from kshot.models.engines.trie import Ints, Trie


class TreeEngine(Engine):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        attention.install(model)
        self._read_rows = ReadRows()
        speed_up(model, self._read_rows)
        # Small blocks waste less attention on masked pairs; a GPU gains more from fewer calls.
        self._block_tokens = 64 if self.device.type == "cpu" else 1024
        self._pads_outputs = self.device.type != "cpu"

    @classmethod
    def tokens_read(cls, jobs: Sequence[ScoringJob], config: Any) -> int:
        return len(Trie(jobs))

    def score(self, jobs: Sequence[ScoringJob]) -> LogProbs:
        trie = Trie(jobs)
        # A read is one token of one choice, predicted at one node.
        nodes = np.array([node for read in trie.reads for node in read])
        targets = np.array([token for job in jobs for choice in job.choices for token in choice])
        choice_of = np.repeat(np.arange(len(trie.reads)), [len(read) for read in trie.reads])
        first_choice = np.cumsum([0, *(len(job.choices) for job in jobs)])
        last_node = np.maximum.reduceat([read[-1] for read in trie.reads], first_choice[:-1])
        sums = np.zeros(len(trie.reads))

        walk = _Walk(trie, self._block_tokens, self.device)
        while (start := walk.position) < len(trie):
            step = Step()
            walk.advance(step, start + self.batch_tokens)
            reads = np.flatnonzero((start <= nodes) & (nodes < walk.position))
            rows, row_of = np.unique(nodes[reads] - start, return_inverse=True)
            logits = self._logits(step, rows.tolist())
            np.add.at(sums, choice_of[reads], log_probabilities(logits, row_of, targets[reads]))
            finished = np.flatnonzero((start <= last_node) & (last_node < walk.position))
            yield [(int(job), sums[first_choice[job] : first_choice[job + 1]].tolist()) for job in finished]

    def generate(self, jobs: Sequence[GenerationJob]) -> Generated:
        """Each pass reads more prompts and also extends every output, so the weights are fetched once for both."""
        trie = Trie([ScoringJob.of_prompt(job.prompt) for job in jobs])
        waiting = deque(sorted((read[0], index) for index, read in enumerate(trie.reads)))
        walk, memory = _Walk(trie, self._block_tokens, self.device), Memory()
        running: list[Output] = []  # each at its row of the memory
        while waiting or running:
            step = Step()
            if running:
                self._extend(step, running, memory)
            rows, offset = list(range(len(step.tokens))), len(step.tokens) - walk.position
            if (room := min(self.batch_rows - len(running), len(waiting))) > 0:
                stop, exports = min(walk.position + self.batch_tokens // 2, waiting[room - 1][0] + 1), []
                while waiting and waiting[0][0] < stop:  # the prompts that end in this pass
                    node, index = waiting.popleft()
                    rows.append(node + offset)
                    exports.append((node, memory, len(running)))
                    running.append(Output(index, jobs[index]))
                walk.advance(step, stop, exports)

            predicted = iter(self._logits(step, rows).argmax(-1).tolist())
            for output in running:
                output.accept(list(islice(predicted, 1 + len(output.draft))), self.end_tokens)
            yield [(output.index, output.tokens) for output in running if output.done]
            for row in reversed([row for row, output in enumerate(running) if output.done]):
                memory.move(len(running) - 1, row)  # so that the rows in use stay together
                running[row] = running[-1]
                running.pop()

    def _extend(self, step: "Step", running: Sequence[Output], memory: Memory) -> None:
        """Add each output's newest token and its draft to the step."""
        inputs = [output.next_input() for output in running]
        if self._pads_outputs:
            spans = [span for _, span in inputs]
            block = OutputsBlock(memory, spans, self.device)
            step.add(block, [token for new, _ in inputs for token in new], [at for span in spans for at in span])
        else:
            for row, (tokens, span) in enumerate(inputs):
                step.add(RowBlock(memory, row, span), tokens, list(span))

    @torch.inference_mode()
    def _logits(self, step: "Step", rows: list[int]) -> Tensor:
        self._read_rows.rows = torch.tensor(rows, dtype=torch.long)
        tokens = self.tensor([step.tokens])
        with attention.in_blocks(step.blocks):
            logits: Tensor = self.model(
                input_ids=tokens,
                position_ids=self.tensor([step.positions]),
                attention_mask=torch.ones_like(tokens),  # or transformers takes a jump in position for a new text
                logits_to_keep=self._read_rows.rows,  # the model's own head, with whatever it does to the logits
                use_cache=False,
            ).logits[0]
        return logits


@dataclass
class Step:
    """The input of one forward pass."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    blocks: list[AttentionBlock] = field(default_factory=list)

    def add(self, block: AttentionBlock, tokens: list[int], positions: list[int]) -> None:
        self.blocks.append(block)
        self.tokens += tokens
        self.positions += positions


class _Walk:
    """Goes through a trie block by block. Its memory holds only the ancestors of the next node, each at its depth."""

    def __init__(self, trie: Trie, block_tokens: int, device: torch.device) -> None:
        self.position = 0
        self._trie, self._block_tokens, self._device = trie, block_tokens, device
        self._memory = Memory()
        self._memory.reserve(1, int(trie.depths.max()) + block_tokens)
        self._ancestors: Ints = np.empty(0, dtype=np.int64)

    def advance(self, step: Step, stop: int, exports: Sequence[tuple[int, Memory, int]] = ()) -> None:
        """Add the nodes before `stop` to the step. Each export has the path to a node copied to a memory's row."""
        trie, stop = self._trie, min(stop, len(self._trie))
        while self.position < stop:
            nodes = np.arange(self.position, min(self.position + self._block_tokens, stop))
            stored = np.concatenate([self._ancestors, nodes])
            block = TrieBlock(self._memory, trie, stored, len(nodes), self._device)
            for node, memory, row in exports:
                if nodes[0] <= node <= nodes[-1]:
                    block.then_copy(np.flatnonzero((stored <= node) & (node < trie.ends[stored])), memory, row, 0)

            self.position += len(nodes)
            kept = np.flatnonzero(trie.ends[stored] > self.position)
            in_place = int(np.sum(kept == np.arange(len(kept))))
            if in_place < len(kept):
                block.then_copy(kept[in_place:], self._memory, 0, in_place)
            self._ancestors = stored[kept]
            step.add(block, trie.tokens[nodes].tolist(), trie.depths[nodes].tolist())
