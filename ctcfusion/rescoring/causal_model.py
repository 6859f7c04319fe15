"""Scoring token trees with a Hugging Face causal language model.

Several trees lie end to end in one row, without padding. The attention mask lets a token see only its ancestors,
and its position is its depth. A model with local attention applies its window by places in the row, or else not at all
under our mask. So no row is longer than the window, and the texts of a larger tree are scored one by one.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from rapidfuzz.distance import Prefix

from ctcfusion.rescoring.token_tree import Edge, TokenTree
from ctcfusion.support.extras import best_device, import_extra
from ctcfusion.text.scripts import APOSTROPHES, is_mark

torch = import_extra("torch", "models", "Rescorer")

# In a row. More would cost more in attention than it saves in calls.
_CPU_TOKENS = 384
_GPU_TOKENS = 2048
_UNLIMITED = 1 << 20  # tokens, for a model that names no limit
_LEAST_REST = 1e-4  # of the probability, once that of free punctuation is taken away
_LEAST_ENDING = 1e-12  # the probability that a text ends
_LOGIT_ROWS = 128  # at a time, since each is as long as the vocabulary
_AGREEMENT = 0.05  # nats, between a tree and its texts alone

# What configs call the most tokens that a model takes, and the most that some of its layers look back on or treat alike
_CONTEXT_NAMES = ("max_position_embeddings", "n_positions", "max_seq_len", "max_target_positions", "context_length")
_WINDOW_NAMES = (
    *("sliding_window", "sliding_window_size", "window_size", "attention_window_size", "attention_chunk_size"),
    "original_max_position_embeddings",
)


def _least_of(config: Any, names: Sequence[str]) -> int:
    config = config.get_text_config() if hasattr(config, "get_text_config") else config
    stated = (getattr(config, name, None) for name in names)
    return min((own for own in stated if isinstance(own, int) and own > 0), default=_UNLIMITED)


def open_model(model: Any, tokenizer: Any, device: str | None) -> tuple[Any, Any]:
    """Load a model. Weights are read only from safetensors, and no code that comes with a model is run."""
    transformers = import_extra("transformers", "models", "Rescorer")
    name = model if isinstance(model, str) else model.name_or_path
    if tokenizer is None and not name:
        raise ValueError("This model does not say where it came from; give its tokenizer as tokenizer=")
    if tokenizer is None:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if isinstance(model, str):
        options = {"trust_remote_code": False, "use_safetensors": True, "dtype": torch.float32}
        model = transformers.AutoModelForCausalLM.from_pretrained(name, **options)
        device = device or best_device()
    return (model.to(device) if device else model), tokenizer


class CausalModel:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model = model
        self._tokenizer = tokenizer
        starts = tokenizer.bos_token_id, tokenizer.eos_token_id, 0
        self._start = next(token for token in starts if token is not None)
        self._context = _least_of(model.config, _CONTEXT_NAMES)
        self._longest_row = min(self._context, _least_of(model.config, _WINDOW_NAMES))
        self._texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        self._marks: dict[frozenset[str], Any] = {}
        self._takes_trees = self._agrees_on_a_tree()

    def _agrees_on_a_tree(self) -> bool:
        """Say whether the model can score a tree of texts.

        Recurrent models, and those that take positions from the mask, must be given each text by itself.
        """
        texts = [[1, 2, 3, 4, 5, 3, 2, 1, 4, 4, 2, 5][: self._longest_row - 4], [4, 2, 5]]
        if self._longest_row < 5 or getattr(self._model.config, "alibi", False):
            return False
        try:
            together = self._score_trees([TokenTree([self._start], texts, None)], None)[0]
        except (RuntimeError, ValueError, TypeError, IndexError):
            return False
        return np.allclose(together, [self._score_alone([self._start], text, None) for text in texts], atol=_AGREEMENT)

    def score(
        self, groups: Sequence[tuple[str, Sequence[str]]], written: frozenset[str] | None, memory: int | None
    ) -> list[list[float]]:
        """Return the log-probabilities of each group's texts after its prompt.

        With the characters that can be `written`, other punctuation is free: what the model gives it is shared
        among the remaining tokens. Any punctuation may then end the text.
        """
        marks = None if written is None else self._free_marks(written)
        encoded = [self._encode(prompt, texts) for prompt, texts in groups]
        trees = [TokenTree(prompt, texts, memory) for prompt, texts in encoded]
        fits = [self._takes_trees and len(tree) <= self._longest_row for tree in trees]
        rows = self._rows(list(itertools.compress(trees, fits)))
        of_trees = (scores for row in rows for scores in self._score_trees(row, marks))
        return [
            next(of_trees) if is_in_row else [self._score_alone(prompt, text, marks) for text in texts]
            for (prompt, texts), is_in_row in zip(encoded, fits, strict=True)
        ]

    def check_prompt(self, prompt: str) -> None:
        """Refuse a prompt that does not fit.

        The text before an utterance may be cut short, but what the user wrote may not.
        """
        if (count := len(self._tokenizer(prompt, add_special_tokens=False)["input_ids"])) >= self._context - 1:
            raise ValueError(f"The prompt has {count} tokens, and the neural model takes {self._context} with the text")

    def _encode(self, prompt: str, texts: Sequence[str]) -> tuple[list[int], list[list[int]]]:
        """Tokenise the texts together with the prompt, since a tokenizer may treat the start of a text apart."""
        joined = [f"{prompt} {text}".strip() for text in texts]
        own, *whole = self._tokenizer([prompt, *joined], add_special_tokens=False)["input_ids"]
        shared = min(Prefix.similarity(own, ids) for ids in whole)
        room = self._context - 1 - (max(map(len, whole)) - shared)
        if room < 0:
            raise ValueError(f"A text is longer than the neural model's {self._context} tokens; decode shorter parts")
        return [self._start, *own[max(shared - room, 0) : shared]], [ids[shared:] for ids in whole]

    def _free_marks(self, written: frozenset[str]) -> Any:
        """Mark each token: whether it is punctuation that cannot be written, and whether it ends a text.

        The shape is (tokens, 2).
        """
        if written not in self._marks:
            is_end = [_is_punctuation(text) for text in self._texts]
            is_end[self._tokenizer.eos_token_id or self._start] = True
            is_free = [ends and written.isdisjoint(text) for ends, text in zip(is_end, self._texts, strict=True)]
            self._marks[written] = torch.tensor([is_free, is_end], dtype=torch.float32, device=self._model.device).T
        return self._marks[written]

    def _rows(self, trees: list[TokenTree]) -> Iterator[list[TokenTree]]:
        most = _CPU_TOKENS if self._model.device.type == "cpu" else _GPU_TOKENS
        row: list[TokenTree] = []
        for tree in trees:
            if row and sum(map(len, row)) + len(tree) > min(most, self._longest_row):
                yield row
                row = []
            row.append(tree)
        if row:
            yield row

    def _score_alone(self, prompt: list[int], text: list[int], marks: Any) -> float:
        tree = TokenTree(prompt, [text], None)
        return self._sum_paths([tree], self._logits(input_ids=tree.tokens), marks)[0][0]

    def _score_trees(self, trees: list[TokenTree], marks: Any) -> list[list[float]]:
        sees = np.eye(sum(map(len, trees)), dtype=bool)
        for first, tree in _placed(trees):
            for node, parent in enumerate(tree.parents[1:], first + 1):
                sees[node] |= sees[first + parent]
        mask = torch.zeros(sees.shape, dtype=self._model.dtype)
        mask.masked_fill_(torch.from_numpy(~sees), torch.finfo(mask.dtype).min)
        logits = self._logits(
            input_ids=[token for tree in trees for token in tree.tokens],
            position_ids=[depth for tree in trees for depth in tree.depths],
            attention_mask=mask[None],
        )
        return self._sum_paths(trees, logits, marks)

    def _logits(self, **row: Any) -> Any:
        inputs = {name: torch.as_tensor(value, device=self._model.device)[None] for name, value in row.items()}
        was_training = self._model.training
        try:
            with torch.inference_mode():
                return self._model.eval()(**inputs, use_cache=False).logits[0]
        finally:
            self._model.train(was_training)

    def _sum_paths(self, trees: list[TokenTree], logits: Any, marks: Any) -> list[list[float]]:
        edges = set()
        for first, tree in _placed(trees):
            edges |= {Edge(first + node, token) for node, token in itertools.chain(*tree.paths)}
        chosen = logits[[edge.node for edge in edges], [edge.token for edge in edges]].tolist()
        totals, endings = _normalisers(logits, marks)
        edge_scores = {edge: logit - totals[edge.node] for edge, logit in zip(edges, chosen, strict=True)}

        scores = []
        for first, tree in _placed(trees):
            sums = [sum(edge_scores[Edge(first + node, token)] for node, token in path) for path in tree.paths]
            scores.append([own + endings[first + end] for own, end in zip(sums, tree.ends, strict=True)])
        return scores


def _placed(trees: list[TokenTree]) -> Iterator[tuple[int, TokenTree]]:
    """Give each tree with the place of its first node in the row."""
    return zip(itertools.accumulate(map(len, trees), initial=0), trees, strict=False)


def _normalisers(logits: Any, marks: Any) -> tuple[list[float], list[float]]:
    """Return, for each node, what to take from a token's logit, and the log-probability that the text ends there."""
    if marks is None:
        return logits.float().logsumexp(1).tolist(), [0.0] * len(logits)
    totals = []
    endings = []
    for block in logits.split(_LOGIT_ROWS):
        best = block.amax(1, keepdim=True).float()
        weights = (block - best).exp_()
        whole = weights.sum(1)
        free, ending = (weights[:, : len(marks)] @ marks[: weights.shape[1]]).T
        totals += ((whole - free).maximum(whole * _LEAST_REST).log() + best[:, 0]).tolist()
        endings += (ending / whole).clamp_min(_LEAST_ENDING).log().tolist()
    return totals, endings


def _is_punctuation(text: str) -> bool:
    signs = "".join(text.split())
    return all(is_mark(sign) or sign in APOSTROPHES for sign in signs) and (any(map(is_mark, signs)) or "\n" in text)
