"""Each heuristic of the search has an input on which the search does worse without it."""

import math

import numpy as np
import pytest
from oracle import LETTERS, knowing, said

from ctcfusion import LanguageModel, build_decoder, train_language_model
from ctcfusion.search.limits import Heuristics
from ctcfusion.tables import config


class Cases:
    """Each gives a decoder and its inputs."""

    def __init__(self, speech):
        self.speech, self.labels, self.lm = speech, speech.labels, speech.lm
        self.words = " ".join(speech.references[::2]).split()

    def noisy(self, spread):
        random = np.random.default_rng(0)
        return [logits + random.normal(0, spread, logits.shape) for logits in self.speech.logits]

    def doubtful(self):
        return build_decoder(self.labels, self.lm), self.noisy(3.5)

    def flat(self):
        return build_decoder(self.labels, self.lm), [logits / 4 for logits in self.speech.logits[:5]]

    def given_alpha(self):
        return build_decoder(self.labels, self.lm, 0.5, 1), self.noisy(2)

    def heavy_alpha(self):
        return build_decoder(self.labels, self.lm, 2, 1), self.noisy(2)

    def heavy_offset(self):
        return build_decoder(self.labels, self.lm, 0.5, 1.5, unk_score_offset=-10), self.speech.logits + self.noisy(2)

    def cased(self):
        letters = [column for column, label in enumerate(self.labels) if label.isalpha()]
        labels = self.labels + [self.labels[column].lower() for column in letters]
        return build_decoder(labels, self.lm, 0.5, 1), [np.hstack([x, x[:, letters] - 0.3]) for x in self.noisy(3)[:15]]

    def compound(self):
        return build_decoder(LETTERS, self.lm), [
            said([*"the mountain", {" ": 0.03, "-": 0.97}, *"neighbourhood was"])
        ] * 5

    def closed_model(self):
        return build_decoder(self.labels, train_language_model(self.speech.references[::2] * 5)), self.speech.logits

    def lexicon(self):
        return build_decoder(self.labels, lexicon=self.words), self.speech.logits

    def large_lexicon(self):
        words = LanguageModel(self.lm)._sources[0].known_words()
        return build_decoder(self.labels, lexicon=words), self.speech.logits

    def no_spaces(self):
        space = self.labels.index("|")
        decoder = build_decoder(
            np.delete(self.labels, space).tolist(), lexicon={own: " ".join(own) for own in self.words}
        )
        for logits in (inputs := [own.copy() for own in self.speech.logits[:20]]):
            logits[:, 0] = np.logaddexp(logits[:, 0], logits[:, space])
        return decoder, [np.delete(logits, space, axis=1) for logits in inputs]

    def pattern(self):
        decoder = build_decoder(self.labels).with_options(pattern="|".join(self.speech.references[20:]))
        return decoder, self.speech.logits[:20]

    def many_labels(self):
        labels = ["", *map(chr, range(0x4E00, 0x4E00 + 1000))]
        return build_decoder(labels, lexicon=labels[1:300]), [np.random.default_rng(0).normal(size=(20, len(labels)))]


def score_and_work(decoder, inputs):
    """The work is the number of extensions that are tried, which is the same on any machine."""
    decoder.decode(inputs[0])
    workspace, work = decoder._engine._idle[0], []

    def run(search, values, real=workspace._run):
        status = real(search, values)
        work.append(search.control.work)
        return status

    workspace._run = run
    return sum(decoder.decode_beams(logits, nbest=1)[0].lm_score for logits in inputs), sum(work)


FINDS_MORE = {
    "width": (16, Cases.lexicon),
    "threshold": (3.0, Cases.given_alpha),
    "cased_width": (32, Cases.cased),
    "given_alpha_floor": (-5.0, Cases.given_alpha),
    "heavy_offset_margin": (0.0, Cases.heavy_offset),
    "heavy_offset_ahead": (1.0, Cases.heavy_offset),
    "closed_margin": (0.0, Cases.closed_model),
    "closed_floor": (-5.0, Cases.closed_model),
    "pattern_margin": (5.0, Cases.pattern),
    "threshold_per_alpha": (0.0, Cases.heavy_alpha),
    "floor_per_alpha": (0.0, Cases.heavy_alpha),
    "places_per_alpha": (0.0, Cases.heavy_alpha),
    "places_per_doubt": (0.0, Cases.doubtful),
    "short_word": (1000, Cases.compound),
    "allowance": (math.inf, Cases.lexicon),
    "headroom": (0.0, Cases.pattern),
    "places_per_nat": (0.0, Cases.lexicon),
}
WORKS_LESS = {
    "ample_lexicon": (10**9, Cases.large_lexicon),
    "unspaced_word": (1000, Cases.no_spaces),
    "most_labels": (0, Cases.flat),
    "most_constrained_labels": (0, Cases.many_labels),
    "slack": (math.inf, Cases.lexicon),
    "crowd": (math.inf, Cases.many_labels),
}


def stranger(floor, **options):
    decoder = build_decoder(LETTERS, lexicon=["cavalier", "was", "his", "name"])
    return decoder.decode(np.maximum(said("caval was his name"), floor), **options).endswith("was his name")


def forced_word():
    logits = said(["g", {"u": 1, "o": 1e-7}])
    return build_decoder(LETTERS, lexicon=["go"]).decode(logits, token_min_logp=-5) == "go"


def far_runner_up():
    logits = said([{"a": 1, "b": math.exp(-4)}, *" c ", {"a": 1, "b": math.exp(-4)}])
    return "b c b" in [found.text for found in build_decoder(LETTERS).decode_beams(logits)]


IS_RIGHT = {
    "lost_factor": (0.0, lambda: stranger(-30)),
    "spares_follower": (False, lambda: stranger(-math.inf, beam_prune_logp=-10)),
    "forced_floor": (-5.0, forced_word),
    "list_threshold": (0.0, far_runner_up),
}


def switch_off(monkeypatch, name, value):
    monkeypatch.setattr(config, "HEURISTICS", Heuristics(**{name: value}))


def test_every_heuristic_has_a_test():
    assert {*FINDS_MORE, *WORKS_LESS, *IS_RIGHT} == set(Heuristics._fields)


@pytest.mark.parametrize("name", FINDS_MORE)
def test_heuristic_finds_better_texts(monkeypatch, speech, name):
    off, case = FINDS_MORE[name]
    score, _ = score_and_work(*case(Cases(speech)))
    switch_off(monkeypatch, name, off)
    assert score > score_and_work(*case(Cases(speech)))[0] + 0.5


@pytest.mark.parametrize("name", WORKS_LESS)
def test_heuristic_saves_work(monkeypatch, speech, name):
    off, case = WORKS_LESS[name]
    _, work = score_and_work(*case(Cases(speech)))
    switch_off(monkeypatch, name, off)
    assert work < 0.85 * score_and_work(*case(Cases(speech)))[1]


@pytest.mark.parametrize("name", IS_RIGHT)
def test_heuristic_gets_its_case_right(monkeypatch, name):
    off, is_right = IS_RIGHT[name]
    assert is_right()
    switch_off(monkeypatch, name, off)
    assert not is_right()


def test_given_floor_holds_under_a_lexicon_that_allows_the_best_label(arpa):
    decoder = build_decoder(LETTERS, arpa(knowing("cat")), 3, unk_score_offset=-4, lexicon=["cat", "cot"])
    logits = said(["c", {"o": 1, "a": math.exp(-9)}, "t"])
    assert (decoder.decode(logits), decoder.decode(logits, token_min_logp=-5)) == ("cat", "cot")


def test_stream_under_an_open_vocabulary_is_stable_at_once(speech):
    stream = build_decoder(LETTERS, speech.lm, 0.5, 1).stream()
    stream.feed(said("the old ferry"))
    assert stream.partial().stable == "the old ferry"
