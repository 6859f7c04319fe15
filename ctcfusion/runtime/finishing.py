"""What Python adds to the search's results: hotwords as their users wrote them, and the groups of a pattern."""

import itertools

import numpy as np

from ctcfusion.hypothesis import Group, Groups, TimedLabels
from ctcfusion.runtime.nbest_reader import SPAN, WordRun
from ctcfusion.text.patterns import Nfa
from ctcfusion.text.respelling import Respeller
from ctcfusion.text.word_list import to_bytes


def respelled(words: WordRun, respeller: Respeller) -> WordRun:
    """Words that replace as many others keep their times. Otherwise they share the time of those evenly."""
    text, spans = words.text, words.spans.tolist()
    for start, end, printed in reversed(list(respeller.replacements(text))):
        first, last = text.count(" ", 0, start), text.count(" ", 0, end)
        text = text[:start] + printed + text[end:]
        count = printed.count(" ") + 1
        if count != last + 1 - first:
            edges = np.linspace(spans[first][0], spans[last][1], count + 1).round().astype(int).tolist()
            least = min(confidence for *_, confidence in spans[first : last + 1])
            spans[first : last + 1] = [(*frames, least) for frames in itertools.pairwise(edges)]
    return WordRun(text, np.array(spans, SPAN), words.labels)


def find_groups(words: WordRun, nfa: Nfa, pieces: list[str], respeller: Respeller | None) -> Groups:
    labels = TimedLabels(words.labels, len(pieces))
    characters: list[str] = []
    spans: list[tuple[int, int]] = []
    for label, *span in zip(labels.read("label"), labels.read("start"), labels.read("stop"), strict=True):
        for character in pieces[label]:
            if character != " " or characters[-1:] not in ([], [" "]):
                characters.append(character)
                spans.append((span[0], span[1]))
    groups = Groups()
    groups.names = set(nfa.group_names)
    for name, (start, end) in nfa.find_groups("".join(characters).rstrip(" ")).items():
        text = to_bytes("".join(characters[start:end])).decode("utf-8", "replace")
        letters = [spans[at] for at in range(start, end) if characters[at] != " "] or spans[start:end]
        place = spans[start - 1][1] if start else 0  # of an empty match
        first, last = (letters[0][0], letters[-1][1]) if letters else (place, place)
        groups[name] = Group(respeller.respell(text) if respeller else text, first, last)
    return groups
