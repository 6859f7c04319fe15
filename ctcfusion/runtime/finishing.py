"""From a search's words and scores to a `Hypothesis`, with hotwords as they were written, and a pattern's groups."""

import itertools

import numpy as np

from ctcfusion.hypothesis import WORD_SPAN, Group, Groups, Hypothesis, TimedLabels
from ctcfusion.runtime.nbest_reader import Scores
from ctcfusion.runtime.word_runs import WordRun
from ctcfusion.search.inputs import SearchConfig
from ctcfusion.tables.assembly import Assembly
from ctcfusion.tables.patterns import find_prescribed
from ctcfusion.text.patterns import Nfa
from ctcfusion.text.respelling import Respeller, replaced
from ctcfusion.text.word_list import to_bytes


class HypothesisMaker:
    """For the results of one search."""

    def __init__(
        self,
        assembly: Assembly,
        config: SearchConfig,
        respeller: Respeller | None,
        scale: float,
        suited_alpha: float = 0.0,
    ) -> None:
        """The last two are fields of the search's `Doubt`."""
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
        """What the labels print, without leading or doubled spaces, and the frames of each character."""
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
    """Words that replace as many others keep their times. Otherwise they share the time of those evenly."""
    spans = words.spans.tolist()
    replacements = list(respeller.replacements(words.text, offset=offset))
    spaces = np.cumsum([len(word) + 1 for word in words.text.split(" ")]) - 1
    for start, end, printed in reversed(replacements):
        first_word, last_word = spaces.searchsorted([start, end]).tolist()
        heard = spans[first_word : last_word + 1]
        count = printed.count(" ") + 1
        if count != len(heard):
            edges = np.linspace(heard[0][0], heard[-1][1], count + 1).round().astype(int).tolist()
            least = min(confidence for *_, confidence in heard)
            spans[first_word : last_word + 1] = [(*frames, least) for frames in itertools.pairwise(edges)]
    return WordRun(replaced(words.text, replacements), np.array(spans, WORD_SPAN), words.labels)
