"""Turns the kernels' timed words into a `Hypothesis`, with hotwords as they were written and a pattern's groups."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctcfusion.hypothesis import WORD_SPAN, Group, Groups, Hypothesis, TimedLabels
from ctcfusion.search.inputs import SearchConfig, Tables
from ctcfusion.search.results.confidence import TimedText, TimedWord, write_words
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.patterns import find_prescribed
from ctcfusion.text.hotwords import Respeller, replaced
from ctcfusion.text.patterns import Nfa
from ctcfusion.text.word_list import to_bytes

Scores = tuple[float, float, float, float, int]
"""These are the fields of `PathScores`."""

_FIRST_TEXT_SIZE = 1024  # bytes; it doubles when full
_BYTES_PER_WORD = 4  # at the least, as a rule


class WordRun(NamedTuple):
    """Whole words in a row."""

    text: str
    spans: np.ndarray  # of WORD_SPAN, one for each word
    labels: tuple[np.ndarray, ...]  # in runs, which the hypotheses of a long input share


NO_WORDS = WordRun("", np.zeros(0, WORD_SPAN), ())


def joined(runs: Sequence[WordRun]) -> WordRun:
    text = " ".join(run.text for run in runs if run.text)
    spans = np.frombuffer(b"".join(run.spans.tobytes() for run in runs), WORD_SPAN)  # far quicker than by fields
    return WordRun(text, spans, tuple(labels for run in runs for labels in run.labels))


def with_fields_of(dtype: np.dtype, records: np.ndarray) -> np.ndarray:
    """Return a copy that has only the fields of another type of record."""
    kept = np.empty(len(records), dtype)
    for name in dtype.names or ():
        kept[name] = records[name]
    return kept


def decoded_text(text: bytes | memoryview) -> str:
    return str(text, "utf-8", "replace").strip(" ")


def new_timed_text() -> TimedText:
    words = TimedWord.zeros(_FIRST_TEXT_SIZE // _BYTES_PER_WORD)
    return TimedText(text=np.zeros(_FIRST_TEXT_SIZE, np.uint8), words=words)


def text_and_words(output: TimedText) -> tuple[str, np.ndarray]:
    """Return the one text that has been written, and its `TimedWord`s."""
    return decoded_text(output.text[: output.size].data), output.words[: output.word_count]


def read_words(tables: Tables, labels: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the text of `TimedLabel`s, and its `TimedWord`s."""
    output = new_timed_text()
    while not write_words(output, tables, labels):
        output.grow("text")
        output.grow("words")
    return text_and_words(output)


def whole_words(words: np.ndarray) -> tuple[int, int]:
    """Return how many of these `TimedWord`s have surely ended, and how many labels those have."""
    count = max(len(words) - 1, 0)
    while count and words["stop"][count - 1] > words["start"][count]:  # one label is in both
        count -= 1
    return count, int(words["first_label"][count]) if count else 0


class HypothesisMaker:
    """Makes the hypotheses of one search."""

    def __init__(
        self,
        assembly: Assembly,
        config: SearchConfig,
        respeller: Respeller | None,
        scale: float,
        suited_alpha: float = 0.0,
    ) -> None:
        """The last two arguments are fields of the search's `Doubt`."""
        self._suited_alpha = suited_alpha
        self._alpha = config.alpha * scale if assembly.sources else None
        self._pieces = assembly.alphabet.pieces
        self._respeller = respeller
        self._nfa: Nfa | None = config.pattern.source
        self._pattern = config.pattern
        self._tables = assembly.tables

    def make(self, words: WordRun, scores: Scores, last_lm_state: object) -> Hypothesis:
        total, lm_part, word_bonus, hotword_bonus, _ = scores
        labels = TimedLabels(words.labels, len(self._pieces))
        if self._respeller:
            words = respelled(words, self._respeller)
        fields = {
            "text": words.text,
            "last_lm_state": last_lm_state,
            "logit_score": total - lm_part - word_bonus - hotword_bonus,
            "lm_score": total,
            "lm_part": lm_part,
            "word_bonus": word_bonus,
            "hotword_bonus": hotword_bonus,
            "groups": self._groups(self._nfa, labels) if self._nfa and self._nfa.group_names else Groups(),
            "alpha": self._alpha,
            "_suited_alpha": self._suited_alpha,
            "_spans": words.spans,
            "_labels": labels,
            "_prescribed": self._prescribed(labels) if self._nfa else None,
        }
        return Hypothesis._from_fields(fields)

    def _prescribed(self, labels: TimedLabels) -> np.ndarray:
        columns = np.array(labels.field("label"))
        letters = np.empty_like(columns)
        find_prescribed(self._pattern, self._tables, columns, letters)
        return letters

    def _groups(self, nfa: Nfa, labels: TimedLabels) -> Groups:
        characters, spans = self._timed_characters(labels)
        groups = Groups()
        groups.names = set(nfa.group_names)
        for name, (start, end) in nfa.find_groups(characters.rstrip(" ")).items():
            text = to_bytes(characters[start:end]).decode("utf-8", "replace")
            if self._respeller:
                text = self._respeller.respell(text, offset=start)
            own = [spans[at] for at in range(start, end) if characters[at] != " "] or spans[start:end]
            if own:
                groups[name] = Group(text, own[0][0], own[-1][1])
            else:
                place = spans[start - 1][1] if start else 0
                groups[name] = Group(text, place, place)
        return groups

    def _timed_characters(self, labels: TimedLabels) -> tuple[str, list[tuple[int, int]]]:
        """Return what the labels print, without leading or doubled spaces, and the frames of each character."""
        characters: list[str] = []
        spans = []
        columns = (field.tolist() for field in labels.read("label", "start", "stop"))
        for label, start, stop in zip(*columns, strict=True):
            for character in self._pieces[label]:
                if character != " " or (characters and characters[-1] != " "):
                    characters.append(character)
                    spans.append((start, stop))
        return "".join(characters), spans


def respelled(words: WordRun, respeller: Respeller, offset: int = 0) -> WordRun:
    """Put the hotwords' own spellings in.

    Words that replace as many others keep their times, and otherwise share the time of those evenly.
    """
    spans = words.spans.tolist()
    replacements = list(respeller.replacements(words.text, offset=offset))
    spaces = np.cumsum([len(word) + 1 for word in words.text.split(" ")]) - 1
    for start, end, printed in reversed(replacements):
        first_word, last_word = spaces.searchsorted([start, end]).tolist()
        heard = spans[first_word : last_word + 1]
        count = printed.count(" ") + 1
        if count != len(heard):
            edges = np.linspace(heard[0][0], heard[-1][1], count + 1).round().astype(int).tolist()
            least = np.min(heard, axis=0)[2:].tolist()  # of each measure
            spans[first_word : last_word + 1] = [(*frames, *least) for frames in itertools.pairwise(edges)]
    return WordRun(replaced(words.text, replacements), np.array(spans, WORD_SPAN), words.labels)
