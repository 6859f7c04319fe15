"""No call depends on another: any sequence of calls on one decoder gives what fresh decoders give."""

import functools
import json
import warnings

import numpy as np
import pytest
from conftest import DATA
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule
from oracle import LETTERS, frames

from ctcfusion import Hotword, LanguageModel, build_decoder, evaluate

LABELS = json.loads((DATA / "wav2vec2-labels.json").read_text())
with np.load(DATA / "wav2vec2-sample.npz") as archive:
    UTTERANCES = [archive[name].astype(np.float32) for name in sorted(archive)]
SILENCE = np.tile(UTTERANCES[0][0], (60, 1))
NOISE = np.random.default_rng(0).normal(0, 1.5, (150, len(LABELS))).astype(np.float32) + SILENCE[0] / 3
INPUTS = [*UTTERANCES[:3], SILENCE, NOISE, SILENCE[:0], np.vstack(UTTERANCES), np.vstack(UTTERANCES * 3)]
OPTIONS = [
    {},
    {"beam_width": 4, "token_min_logp": -3},
    {"hotwords": {"old": 3, "OLD": -30}},
    {"hotwords": {"OLD": -30, "old": 3}},
    {"hotwords": ["walnut", Hotword("Ye Olde", ["the old"])]},
    {"pattern": "the old ferry.*|stop"},
]

model = functools.cache(lambda: LanguageModel(DATA / "books3-small.arpa.gz"))
inputs = st.integers(0, len(INPUTS) - 1)
short_inputs = st.integers(0, len(INPUTS) - 3)
options = st.sampled_from(OPTIONS)


def top_k(logits):
    logp = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    indices = np.argsort(-logp, axis=1)[:, :8]
    return np.take_along_axis(logp, indices, axis=1), indices


def refilled(matrices):
    """Each in turn, in the same memory."""
    memory = np.zeros((max(map(len, matrices)), len(LABELS)), np.float32)
    for matrix in matrices:
        memory[: len(matrix)] = matrix
        yield memory[: len(matrix)]


def seen(result):
    """All that a user can see of a result."""
    if isinstance(result, list):
        return list(map(seen, result))
    return (result, result.words, result.confidence) if hasattr(result, "lm_score") else result


def outcome(call, *args, **keywords):
    try:
        return seen(call(*args, **keywords))
    except ValueError as error:
        return str(error)


class OneDecoder(RuleBasedStateMachine):
    """Each call goes to the one decoder, and to a new one that has been made the same way."""

    def __init__(self):
        super().__init__()
        self.used = build_decoder(LABELS, model())
        self.own_options, self.alpha = {}, None
        self.streams = []

    def fresh(self):
        return build_decoder(LABELS, model(), self.alpha).with_options(**self.own_options)

    def agree(self, method, *args, **keywords):
        used, fresh = (outcome(getattr(own, method), *args, **keywords) for own in (self.used, self.fresh()))
        assert used == fresh

    @rule(number=inputs, given=options, is_top_k=st.booleans())
    def decode(self, number, given, is_top_k):
        self.agree("decode", top_k(INPUTS[number]) if is_top_k else INPUTS[number], **given)

    @rule(number=inputs, given=options)
    def list_texts(self, number, given):
        self.agree("decode_beams", INPUTS[number], nbest=3, **given)

    @rule(numbers=st.lists(short_inputs, min_size=1, max_size=5), given=options, is_lazy=st.booleans())
    def decode_several(self, numbers, given, is_lazy):
        matrices = [INPUTS[number] for number in numbers]
        expected = [outcome(self.fresh().decode, matrix, **given) for matrix in matrices]
        if not any("cannot match" in text for text in expected):
            source = refilled(matrices)
            texts = self.used.decode_many(source, **given) if is_lazy else self.used.decode_batch(2, source, **given)
            assert list(texts) == expected

    @rule(number=short_inputs, given=options)
    def fail(self, number, given):
        with pytest.raises(ValueError, match="NaN"):
            self.used.decode_beams(np.vstack([INPUTS[number], SILENCE * np.nan]), **given)

    @rule(given=options, cleared=st.sampled_from(["pattern", "hotwords", "beam_width"]))
    def change_options(self, given, cleared):
        self.used = self.used.with_options(**given).with_options(**{cleared: None})
        self.own_options = {name: value for name, value in (self.own_options | given).items() if name != cleared}

    @rule(alpha=st.sampled_from([0.2, 1.0]))
    def change_weights(self, alpha):
        self.used.reset_params(alpha)
        self.alpha = alpha

    @rule(given=options, pause=st.sampled_from([None, 30]), number=inputs)
    def open_stream(self, given, pause, number):
        self.streams.append([own.stream(endpoint_frames=pause, **given) for own in (self.used, self.fresh())])
        self.feed_stream(-1, number, 3)

    @precondition(lambda self: self.streams)
    @rule(place=st.integers(0, 9), number=short_inputs, chunks=st.integers(1, 9))
    def feed_stream(self, place, number, chunks):
        """The fresh one gets the frames in one piece, and is asked for no partial results on the way."""
        used, fresh = self.streams[place % len(self.streams)]
        segments = []
        for chunk in refilled(np.array_split(INPUTS[number], chunks)):
            segments += used.feed(chunk)
            partial = used.partial()
            assert " ".join(word.text for word in partial.words) == partial.text
        assert seen(segments) == seen(fresh.feed(INPUTS[number]))
        assert used.partial().text == fresh.partial().text

    @precondition(lambda self: self.streams)
    @rule(place=st.integers(0, 9), is_dropped=st.booleans())
    def end_stream(self, place, is_dropped):
        used, fresh = self.streams.pop(place % len(self.streams))
        assert is_dropped or outcome(used.finish, 2) == outcome(fresh.finish, 2)


TestOneDecoder = OneDecoder.TestCase
TestOneDecoder.settings = settings(
    max_examples=15,
    stateful_step_count=12,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def test_decode_after_a_stream_whose_words_were_read():
    decoder = build_decoder(LABELS, model())
    stream = decoder.stream()
    for chunk in np.array_split(np.vstack([*UTTERANCES, *[NOISE] * 8, *UTTERANCES[:5]]), 200):
        stream.feed(chunk)
        assert stream.partial().words is not None
    stream.finish()
    assert decoder.decode(INPUTS[-1]) == build_decoder(LABELS, model()).decode(INPUTS[-1])


def test_source_that_refills_one_array():
    decoder = build_decoder(LABELS, model())
    texts = decoder.decode_batch(None, UTTERANCES)
    lengths = list(map(len, UTTERANCES))
    assert list(decoder.decode_many(refilled(UTTERANCES))) == texts
    assert decoder.decode_batch(None, refilled(UTTERANCES), lengths) == texts
    assert evaluate(decoder, refilled(UTTERANCES), texts).errors.word_errors == 0


def test_hotwords_in_another_order_are_another_list():
    decoder, logits = build_decoder(LETTERS), frames(LETTERS, {"o": 0.5, "a": 0.5}, "l", "d")
    assert [decoder.decode(logits, hotwords=own) for own in ({"old": 3, "OLD": -3}, {"OLD": -3, "old": 3})] == [
        "ald",
        "old",
    ]


@pytest.mark.parametrize("count", [1, 4, 16])
@pytest.mark.parametrize("convert", [np.asarray, np.exp], ids=["log_softmax", "softmax"])
def test_padding_in_a_top_k_is_skipped(count, convert):
    decoder = build_decoder(LABELS, model())
    padded = np.zeros((5, 400, len(LABELS)), np.float32)
    for row, matrix in zip(padded, UTTERANCES, strict=False):
        row[: len(matrix)] = matrix
    values = convert(padded - np.logaddexp.reduce(padded, axis=2, keepdims=True)).astype(np.float16)
    indices = np.argsort(-values, axis=2)[:, :, :count]
    pair = np.take_along_axis(values, indices, axis=2), indices
    assert decoder.decode_batch(None, pair) == decoder.decode_batch(None, pair, list(map(len, UTTERANCES[:5])))


def test_none_clears_an_option():
    decoder = build_decoder(LETTERS).with_options(pattern="b", beam_width=3, frame_duration=0.02)
    cleared = decoder.with_options(pattern=None, frame_duration=None)
    assert (cleared.options.pattern, cleared.options.beam_width, cleared.frame_duration) == (None, 3, None)
    assert (decoder.with_options().options.pattern, cleared.decode(frames(LETTERS, "a"))) == ("b", "a")


def test_request_whose_only_hotword_cannot_be_spelled_gets_a_warning():
    decoder = build_decoder(LETTERS)
    with pytest.warns(UserWarning, match="cannot spell the hotword 'room 101'"):
        stream = decoder.stream(hotwords=["room 101"], endpoint_frames=1)
    with warnings.catch_warnings(action="error"):
        assert [segment.text for segment in stream.feed(frames(LETTERS, *"a-b-"))] == ["a", "b"]
