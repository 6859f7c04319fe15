"""The decoder on real speech, at practical settings."""

import copy
import dataclasses
import gc
import itertools
import pickle
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import collapse, random_logits, text_of

from ctcfusion import build_decoder, error_counts
from ctcfusion.lm.kenlm.model import NgramModel
from ctcfusion.runtime import configs as engine_module


def wer(decode, speech, **options):
    return error_counts([decode(logits, **options) for logits in speech.logits], speech.references).wer


def test_fusion_beats_greedy_and_widening_does_no_harm(decoder, speech):
    fused = wer(decoder.decode, speech)
    assert fused < 0.9 * wer(decoder.decode_greedy, speech)
    assert wer(decoder.decode, speech, beam_width=200, beam_prune_logp=-16, token_min_logp=-14) <= fused + 0.003


def test_greedy_is_the_best_path(decoder, speech):
    pieces = [{"|": " "}.get(label, label) for label in speech.labels]
    for logits in speech.logits:
        assert decoder.decode_greedy(logits) == text_of(collapse(logits.argmax(1), 0), pieces)


@pytest.mark.parametrize(
    "options", [{}, {"beam_width": 100, "beam_prune_logp": -12, "hotwords": ["the old", "walnut"]}]
)
def test_nbest_lists(decoder, speech, options):
    for logits in speech.logits[:15]:
        found = decoder.decode_beams(logits, nbest=8, **options)
        assert found[0].text == decoder.decode(logits, **options)
        assert len({h.text for h in found}) == len(found) <= 8
        assert [h.lm_score for h in found] == sorted((h.lm_score for h in found), reverse=True)
        for h in found:
            exact = decoder.align(logits, h.text, **options)
            assert h.lm_score == pytest.approx(h.logit_score + h.lm_part + h.word_bonus + h.hotword_bonus)
            assert (h.lm_part, h.word_bonus, h.hotword_bonus) == pytest.approx(
                (exact.lm_part, exact.word_bonus, exact.hotword_bonus), abs=1e-3
            )
            assert h.logit_score <= exact.logit_score + 0.1
            assert [word.text for word in h.words] == h.text.split()
            assert all(a.start < a.end <= b.start for a, b in itertools.pairwise(h.words))
        assert found[0].text_frames == decoder.align(logits, found[0].text).text_frames
        assert found[0].logit_score == pytest.approx(decoder.align(logits, found[0].text).logit_score, abs=0.5)


def test_prune_history(decoder, speech):
    whole, pruned = (decoder.decode_beams(speech.logits[2], 50, -15, -15, prune) for prune in (False, True))
    assert pruned[0] == whole[0]
    assert len({tuple(h.text.split()[-2:]) for h in pruned}) == len(pruned) < len(whole)


def test_continuing_from_a_state(decoder, speech):
    decoder.reset_params(lm_score_boundary=False)
    first = decoder.decode_beams(speech.logits[0])[0]
    second = decoder.decode_beams(speech.logits[1], lm_start_state=first.last_lm_state)[0]
    joined = decoder.align(np.vstack(speech.logits[:2]), f"{first.text} {second.text}")
    assert first.lm_part + second.lm_part == pytest.approx(joined.lm_part)
    assert second.last_lm_state == joined.last_lm_state


def test_confidence_is_lower_for_wrong_words(decoder, speech):
    right, wrong = [], []
    for logits, reference in zip(speech.logits, speech.references, strict=True):
        for word in decoder.decode_beams(logits, nbest=1)[0].words:
            (right if word.text in reference.split() else wrong).append(word.confidence)
    assert 0 < min(right + wrong) < max(right + wrong) < 1
    assert (np.array(right)[:, None] > wrong).mean() > 0.9


def test_hypotheses_are_tuples_and_dataclasses(decoder, speech):
    best = decoder.decode_beams(speech.logits[0])[0]
    assert tuple(best) == (best.text, best.last_lm_state, best.text_frames, best.logit_score, best.lm_score)
    assert (best[0], best[-1], best[2:4], len(best)) == (
        best.text,
        best.lm_score,
        (best.text_frames, best.logit_score),
        5,
    )
    assert dataclasses.replace(best, lm_score=1.0).words == pickle.loads(pickle.dumps(best)).words == best.words
    batched = decoder.decode_beams_batch(None, speech.logits[:1])[0][0]
    assert tuple(batched) == (best.text, best.text_frames, best.logit_score, best.lm_score)


def test_hotword_lists_are_compiled_once_and_changes_noticed(decoder, speech, monkeypatch):
    compiled, compile_hotwords = [], engine_module.compile_hotwords
    monkeypatch.setattr(engine_module, "compile_hotwords", lambda *args: compiled.append(1) or compile_hotwords(*args))
    hotwords = ["garden"]
    bonuses = [
        decoder.decode_beams(speech.logits[0], hotwords=same)[0].hotword_bonus
        for same in (hotwords, ["garden"], iter(hotwords))
    ]
    hotwords.append("west")
    assert (bonuses, len(compiled)) == ([0, 0, 0], 1)
    assert decoder.decode_beams(speech.logits[0], hotwords=hotwords)[0].hotword_bonus == 5


@pytest.mark.parametrize("seed", range(3))
def test_stream_equals_offline_and_its_stable_text_only_grows(decoder, speech, seed):
    """Long enough for the lattice to be settled several times."""
    logits, options = np.vstack(speech.logits * 4), {"hotwords": ["the boats"]} if seed else {}
    stream, partials = decoder.stream(**options), []
    for chunk in np.split(logits, np.sort(np.random.default_rng(seed).integers(len(logits), size=500))):
        stream.feed(chunk)
        partials.append(stream.partial())
    found, offline = stream.finish(), decoder.decode_beams(logits, **options)
    assert [(h, h.words, h.tokens) for h in found] == [(h, h.words, h.tokens) for h in offline]
    assert found[0].text == decoder.decode(logits, **options)
    assert all(b.stable.startswith(a.stable) and a.text.startswith(a.stable) for a, b in itertools.pairwise(partials))
    assert found[0].text.startswith(partials[-1].stable)
    assert len(partials[-1].stable) > len(found[0].text) - 100
    with pytest.raises(ValueError, match="finished"):
        stream.feed(logits)


def test_long_input_keeps_times_and_confidence(decoder, speech):
    once = np.vstack(speech.logits)
    long = decoder.decode_beams(np.vstack([once] * 5), nbest=2)[0]
    aligned = decoder.align(np.vstack([once] * 5), long.text)
    assert np.mean([a == b for a, b in zip(long.text_frames, aligned.text_frames, strict=True)]) > 0.99
    assert long.lm_part == pytest.approx(aligned.lm_part)
    assert long.logit_score == pytest.approx(aligned.logit_score, rel=0.03)
    second, fourth = ([word.confidence for word in long.words if word.start // len(once) == lap] for lap in (1, 3))
    assert np.mean(np.isclose(second, fourth, atol=0.05)) > 0.99


@pytest.mark.parametrize("has_extra_text", [False, True])
def test_long_alignment_bridges_a_gap(decoder, speech, has_extra_text):
    whole, gapped = range(40), [*range(5), *range(13, 40)]
    spoken, written = (gapped, whole) if has_extra_text else (whole, gapped)
    logits = np.vstack([speech.logits[at] for at in spoken])
    aligned = decoder.align(logits, " ".join(speech.references[at] for at in written))
    start = len(logits) - sum(map(len, speech.logits[25:]))
    tail = decoder.align(logits[start:], " ".join(speech.references[25:])).words
    assert [word.start for word in aligned.words[-len(tail) :]] == [start + word.start for word in tail]


def test_refused_chunk_leaves_the_stream_whole(decoder, speech):
    stream, logits = decoder.stream(), speech.logits[0]
    stream.feed(logits[:50])
    for bad, cause in [
        (np.vstack([logits[50:60], np.full((1, 32), np.nan)]), "frame 60"),
        (logits[:, :5], "5 columns"),
    ]:
        with pytest.raises(ValueError, match=cause):
            stream.feed(bad)
    stream.feed(logits[50:])
    assert stream.finish() == decoder.decode_beams(logits)


def test_day_long_stream_grows_with_its_transcript_only(decoder, speech):
    block, stream = np.vstack(speech.logits), decoder.stream()
    laps = 24 * 3600 * 50 // len(block)
    tracemalloc.start()
    for _ in range(laps):
        stream.feed(block)
    used, characters = tracemalloc.get_traced_memory()[0], len(stream.partial().stable)
    tracemalloc.stop()
    assert used < 40 * characters
    assert (laps - 1) * len(block) < stream.finish(nbest=1)[0].words[-1].start < laps * len(block)


def test_padded_batch(decoder, speech):
    lengths = [len(logits) for logits in speech.logits]
    padded = random_logits(0, len(lengths) * max(lengths), speech.labels).reshape(len(lengths), -1, 32)
    for rows, logits in zip(padded, speech.logits, strict=True):
        rows[: len(logits)] = logits
    expected = [decoder.decode(logits) for logits in speech.logits]
    assert (
        decoder.decode_batch(None, padded, lengths) == decoder.decode_batch(None, padded, lengths=lengths) == expected
    )
    assert decoder.decode_batch(None, speech.logits, 1) == [
        decoder.decode(logits, beam_width=1) for logits in speech.logits
    ]
    assert decoder.decode_batch(None, []) == []


def test_decode_many_is_lazy_and_ordered(decoder, speech, capsys):
    taken = itertools.count()
    endless = (logits for logits, _ in zip(itertools.cycle(speech.logits), taken))
    texts = list(itertools.islice(decoder.decode_many(endless, workers=2, progress=True), 80))
    assert texts == [decoder.decode(logits) for logits in speech.logits] * 2
    assert next(taken) < 300
    assert "utterances" in capsys.readouterr().err


def test_error_names_the_utterance(decoder, speech):
    batch = [*speech.logits, np.full((3, 32), np.nan)]
    for call in (lambda: decoder.decode_batch(None, batch), lambda: list(decoder.decode_many(batch))):
        with pytest.raises(ValueError, match=r"utterance 40: .*frame 0"):
            call()


def test_dask(decoder, speech):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        for pool in (client, client.get_executor()):
            assert decoder.decode_batch(pool, speech.logits) == decoder.decode_batch(None, speech.logits)


def test_pickles_are_small_and_load_the_model_once(speech):
    words = NgramModel(speech.lm).words.strings()
    decoder = build_decoder(speech.labels, speech.lm, unigrams=words)
    first, second = pickle.loads(pickle.dumps(decoder)), copy.deepcopy(decoder)
    first.reset_params(alpha=3)
    assert len(pickle.dumps(decoder)) < 2000
    assert first._engine is second._engine
    assert (
        second.decode_beams(speech.logits[0])
        == decoder.decode_beams(speech.logits[0])
        != first.decode_beams(speech.logits[0])
    )


def test_dropped_decoder_frees_its_model(speech):
    decoder = build_decoder(speech.labels, speech.lm)
    decoder.decode_beams(speech.logits[0], hotwords=["old"])
    decoder.decode_batch(None, speech.logits)
    data = weakref.ref(decoder.language_model._sources[0].model.layout.data)
    gc.disable()
    try:
        del decoder
        assert data() is None
    finally:
        gc.enable()


def test_threads_see_one_set_of_weights(decoder, speech):
    weights, logits, stop = [(0.1, -2.0), (1.5, 3.0)], speech.logits[0], threading.Event()
    allowed = [decoder.with_params(alpha=a, beta=b).decode_beams(logits, nbest=1) for a, b in weights]

    def keep_resetting():
        for pair in itertools.takewhile(lambda _: not stop.wait(1e-4), itertools.cycle(weights)):
            decoder.reset_params(*pair)

    def search(number):
        if number % 2:
            return decoder.decode_beams(logits, nbest=1)
        stream = decoder.stream()
        for chunk in np.array_split(logits, 5):
            stream.feed(chunk)
        return stream.finish(nbest=1)

    decoder.reset_params(*weights[0])
    with ThreadPoolExecutor(17) as pool:
        pool.submit(keep_resetting)
        try:
            results = list(pool.map(search, range(1500)))
        finally:
            stop.set()
    assert {allowed.index(result) for result in results} == {0, 1}


def test_no_frames(decoder):
    nothing = np.zeros((0, 32))
    assert decoder.decode(nothing) == decoder.decode([]) == decoder.decode_greedy(nothing) == ""
    assert [(h.text, h.words, h.logit_score) for h in decoder.decode_beams(nothing)] == [("", [], 0)]
    assert decoder.stream().finish() == decoder.decode_beams(nothing) == [decoder.align(nothing, "")]


def test_flat_emissions_fill_a_huge_beam(decoder):
    logits = random_logits(0, 6, range(32), spread=0.1)
    found = decoder.decode_beams(logits, beam_width=10_000, beam_prune_logp=-np.inf, token_min_logp=-np.inf)
    assert len({h.text for h in found}) == len(found) > 9000  # prefixes that end in a space merge at the end
    for h in found[:20]:
        assert h.lm_score == pytest.approx(decoder.align(logits, h.text).lm_score, abs=0.01)


def test_unknown_word_an_hour_long(decoder):
    logits = np.eye(32, dtype=np.float32)[np.tile([31, 0, 30, 0], 45_000)] * 30
    best = decoder.decode_beams(logits, nbest=2)[0]
    assert best.text == decoder.decode(logits) == "ZQ" * 45_000
    assert best.text_frames == [(best.text, (0, 179_999))]


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda d, x: d.decode(x, beam_width=0), ValueError, "beam_width must be at least 1"),
        (lambda d, x: d.decode(x, beam_width=10**9), ValueError, "beam_width must be at most"),
        (lambda d, x: d.decode_beams(x, beam_width="5"), TypeError, "beam_width"),
        (lambda d, x: d.decode(x, beam_prune_logp=3), ValueError, "beam_prune_logp must be at most 0"),
        (lambda d, x: d.stream(token_min_logp=np.nan), ValueError, "token_min_logp.*NaN"),
        (lambda d, x: d.decode(x, beam_size=3), TypeError, "beam_size"),
        (lambda d, x: d.decode_beams(x, nbest=0), ValueError, "nbest"),
        (lambda d, x: d.reset_params(alpha=np.nan), ValueError, "alpha.*NaN"),
        (lambda d, x: d.reset_params(beta="1"), TypeError, "beta"),
        (lambda d, x: d.decode(x, hotwords={"a": np.nan}), ValueError, "hotword 'a'"),
        (lambda d, x: d.decode(x, hotwords=["room 101"]), ValueError, "cannot spell the hotword 'room 101'"),
        (lambda d, x: d.decode(x, lm_start_state="the"), TypeError, "state"),
        (lambda d, x: d.decode(x.T), ValueError, "32 labels.*transposed"),
        (lambda d, x: d.decode(x[:, 1:]), ValueError, "31 columns.*32 labels"),
        (lambda d, x: d.decode(np.stack([x, x])), ValueError, "decode_batch"),
        (lambda d, x: d.decode("hello"), TypeError, "real numbers"),
        (lambda d, x: d.decode_batch(None, [x], [9999]), ValueError, r"lengths\[0\] is 9999"),
        (lambda d, x: d.decode_batch(None, [x], [-1]), ValueError, "lengths"),
        (lambda d, x: d.decode_batch(None, [x], [5, 5]), ValueError, "lengths"),
        (lambda d, x: d.decode_batch(None, [x], [0.5]), ValueError, "lengths"),
        (lambda d, x: d.decode_batch([x], None), TypeError, "pool"),
        (lambda d, x: d.decode_batch("all", [x]), TypeError, "pool"),
        (lambda d, x: d.align(x[:3], "HELLO"), ValueError, "3 frames"),
        (lambda d, x: d.align(x, "room 101"), ValueError, "cannot spell '101'"),
        (lambda d, x: build_decoder({"a": 0, "b": 2}), ValueError, "column 1"),
        (lambda d, x: build_decoder(["a", 1]), TypeError, "label 1"),
        (lambda d, x: build_decoder(["a"], blank=5), ValueError, "blank=5"),
        (lambda d, x: build_decoder(["a"], lm_unit="char"), ValueError, "lm_unit"),
    ],
)
def test_bad_arguments(decoder, speech, call, error, cause):
    before = decoder.decode_beams(speech.logits[0])
    with pytest.raises(error, match=cause):
        call(decoder, speech.logits[0])
    assert decoder.decode_beams(speech.logits[0]) == before
