"""pyctcdecode's interface, against pyctcdecode where it is installed."""

import copy
import dataclasses
import json
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import LETTERS, NO_PRUNING, Backoff, doubtful, frames, knowing, random_logits, said

import ctcfusion
from ctcfusion import Alphabet, BeamSearchDecoderCTC, HotwordScorer, build_ctcdecoder, error_counts

LABELS = ["<pad>", "|", "a", "b"]
WORDS = ["a", "b", "ab", "ba"]


@pytest.fixture
def peer():
    pytest.importorskip("kenlm")
    return pytest.importorskip("pyctcdecode")


@pytest.mark.parametrize(
    "labels", [LABELS, ["a", "b", " "], ["<unk>", "▁a", "b"], ["[PAD]", "[UNK]", "a", "##b"], ["_", "<s>", "a"]]
)
def test_alphabets_are_normalised_alike(peer, labels):
    assert Alphabet.build_alphabet(labels).dumps() == peer.Alphabet.build_alphabet(labels).dumps()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("models", [0, 1, 2])
def test_equal_scores_for_equal_texts(peer, arpa, seed, models):
    """The formulas agree for short words and no trailing space."""
    paths = [arpa(Backoff.random(WORDS, seed=seed + number)) for number in range(models)]
    logits, found = random_logits(seed, 6, LABELS), []
    logits[-1] = [-60, -60, 0, 0.5]
    for module in (ctcfusion, peer):
        kenlm = pytest.importorskip("kenlm")
        lms = [module.LanguageModel(kenlm.Model(str(path)), WORDS, 0.6, 0.8, -7.0) for path in paths]
        mixture = ctcfusion.MultiLanguageModel if module is ctcfusion else peer.language_model.MultiLanguageModel
        decoder = module.BeamSearchDecoderCTC(
            module.Alphabet.build_alphabet(LABELS), mixture(lms) if lms[1:] else next(iter(lms), None)
        )
        beams = decoder.decode_beams(logits, 10_000, -25, -25)[:20]
        found.append([(text, logit_score, lm_score) for text, _, _, logit_score, lm_score in beams])
    assert found[0] == [
        (text, pytest.approx(logit, abs=1e-3), pytest.approx(total, abs=1e-3)) for text, logit, total in found[1]
    ]


def test_folders_travel_both_ways(peer, speech, tmp_path):
    ours = build_ctcdecoder(speech.labels, speech.lm, None, 0.6, 1.2, -8.0, False)
    ours.save_to_dir(tmp_path / "ours")
    theirs = peer.BeamSearchDecoderCTC.load_from_dir(str(tmp_path / "ours"))
    (tmp_path / "theirs").mkdir()
    theirs.save_to_dir(str(tmp_path / "theirs"))
    back = BeamSearchDecoderCTC.load_from_dir(tmp_path / "theirs")
    assert theirs._language_model.serializable_attrs == {
        "alpha": 0.6,
        "beta": 1.2,
        "unk_score_offset": -8.0,
        "score_boundary": False,
    }
    assert back.decode_beams(speech.logits[0]) == ours.decode_beams(speech.logits[0])
    rates = [
        error_counts([d.decode(logits, 100, -10, -5) for logits in speech.logits], speech.references).wer
        for d in (back, theirs)
    ]
    assert rates[0] <= rates[1]
    back.cleanup()


def test_partial_decoding(speech):
    decoder, logits = build_ctcdecoder(speech.labels, speech.lm), speech.logits[0]
    beams, lm_cache, partial_cache = decoder.get_starting_state()
    scorer, seen = HotwordScorer.build_scorer(["west"], weight=3.0), []
    for start in range(0, len(logits), 7):
        chunk, is_end = logits[start : start + 7], start + 7 >= len(logits)
        beams = decoder.partial_decode_beams(
            chunk, lm_cache, partial_cache, beams[:3], start, hotword_scorer=scorer, is_end=is_end
        )
        seen.append((beams[0].text, beams[0].partial_word))
    offline = decoder.decode_beams(logits, hotwords=["west"], hotword_weight=3)
    assert [(beam.text, beam.lm_score) for beam in beams] == [(h.text, h.lm_score) for h in offline]
    assert beams[0].text_frames == [span for _, span in offline[0].text_frames]
    assert any(text == "THE OLD" and word for text, word in seen)
    assert dataclasses.replace(beams[0], text="other").text == "other"


def test_long_partial_decoding(speech):
    decoder, logits = build_ctcdecoder(speech.labels, speech.lm), np.vstack(speech.logits)
    beams, *caches = decoder.get_starting_state()
    for start in range(0, len(logits), 100):
        beams = decoder.partial_decode_beams(logits[start : start + 100], *caches, beams, 1000 + start)
    last = decoder.partial_decode_beams(logits[:0], *caches, beams, 1000 + len(logits), is_end=True)[0]
    offline = decoder.decode_beams(logits, nbest=1)[0]
    assert (last.text, last.lm_score) == (offline.text, offline.lm_score)
    assert last.text_frames == [(1000 + word.start, 1000 + word.end) for word in offline.words]


def test_forced_word_and_new_hotwords():
    labels = ["", " ", "a", "b"]
    decoder = build_ctcdecoder(labels)
    beams, *caches = decoder.get_starting_state()
    beams = decoder.partial_decode_beams(frames(labels, "a"), *caches, beams, 0, **NO_PRUNING, force_next_word=True)
    assert (beams[0].text, beams[0].partial_word) == ("a", "")
    chunk, scorer = frames(labels, {"a": 0.9, "b": 0.1}), HotwordScorer.build_scorer(["b"], 5)
    beams = decoder.partial_decode_beams(chunk, *caches, beams, 1, **NO_PRUNING, hotword_scorer=scorer, is_end=True)
    assert [(beam.text, beam.text_frames) for beam in beams] == [(text, [(0, 1), (1, 2)]) for text in ("a b", "a a")]
    assert beams[0].lm_score == pytest.approx(np.log(0.1) + 5)


def test_neither_torch_nor_a_peer_is_imported():
    code = (
        "import sys, numpy, ctcfusion.torchaudio; from ctcfusion import *;"
        "ctcfusion.torchaudio.ctc_decoder(None, ['-', '|', 'a'])(numpy.eye(3)[None]);"
        "print(sys.modules.keys() & {'torch', 'kenlm', 'pyctcdecode', 'flashlight', 'matplotlib'})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("labels", "blank"), [(["[PAD]", "a", "<pad>"], 0), (["▁a", "_", "b", "▁b"], 4), (["-", "a", "b"], 3)]
)
def test_blank_is_found_by_pyctcdecodes_rule(labels, blank):
    assert build_ctcdecoder(labels).alphabet.blank == blank


def test_partial_beams_after_the_end_and_used_twice():
    decoder = build_ctcdecoder(LETTERS)
    start, *caches = decoder.get_starting_state()
    first = decoder.partial_decode_beams(said("bugs bun"), *caches, start, 100)
    ended = decoder.partial_decode_beams(said("ny"), *caches, first, 116, is_end=True)
    assert (ended[0].text, ended[0].text_frames[0]) == ("bugs bunny", (100, 107))
    assert decoder.partial_decode_beams(said("hi"), *caches, ended, 0, is_end=True)[0].text == "hi"
    with pytest.raises(ValueError, match="beams"):
        decoder.partial_decode_beams(said("ny"), *caches, first, 116)


def test_kenlm_subclasses_and_look_alikes_are_called(arpa):
    kenlm, path = pytest.importorskip("kenlm"), str(arpa(knowing("cat", "cot")))

    class Biased(kenlm.Model):
        def BaseScore(self, before, word, after):
            return super().BaseScore(before, word, after) + 2 * (word == "cat")

    model = Biased(path)
    alike = SimpleNamespace(**{name: getattr(model, name) for name in ("BaseScore", "BeginSentenceWrite", "order")})
    texts = [
        build_ctcdecoder(LETTERS, each).decode(doubtful("cat", 1, "o")) for each in (kenlm.Model(path), model, alike)
    ]
    assert texts == ["cot", "cat", "cat"]


def test_submodules(arpa):
    from ctcfusion.pyctcdecode import alphabet, constants, decoder, language_model

    assert language_model.load_unigram_set_from_arpa(str(arpa(knowing("cat")))) >= {"cat"}
    assert (decoder.Frames, alphabet.BPE_TOKEN, constants.DEFAULT_ALPHA) == (tuple[int, int], "▁", 0.5)


def test_beams_are_tuples_and_hypotheses():
    labels = ["", " ", "a", "b"]
    decoder = ctcfusion.build_ctcdecoder(labels).with_options(frame_duration=0.02)
    logits = said([{"b": 0.6, "a": 0.4}, " ", "a"], labels)
    beams, (batched,) = decoder.decode_beams(logits, nbest=2), decoder.decode_beams_batch(None, [logits], nbest=2)
    assert all(isinstance(beam, tuple) and isinstance(beam, ctcfusion.Hypothesis) for beam in beams + batched)
    assert [beam[0] for beam in sorted(beams)] == [beam.text for beam in sorted(batched)] == ["a a", "b a"]
    assert json.loads(json.dumps(beams[0]))[:3] == ["b a", None, [["b", [0, 1]], ["a", [4, 5]]]]
    assert beams[0].get_mp_safe_beam() == batched[0] == ("b a", *beams[0][2:])
    assert pickle.loads(pickle.dumps(beams))[0].words == copy.deepcopy(batched)[0].words == beams[0].words
    assert dataclasses.replace(beams[0], text="c")[:2] == ("c", None)
    assert ctcfusion.format_transcript(decoder, beams, "text", rewrite=str.upper) == "utterance\tB A\n"


@pytest.mark.parametrize(
    "labels",
    [
        ["", "HH", "AH", "L", "OW"],
        ["", "he@@", "llo", "the@@", "re"],
        ["", "Ġhe", "llo", "Ġthe", "re"],
        ["", "_he", "llo", "_the", "re"],
        ["", "#", "|", "@", "a"],
        ["", "he", "##llo", "the", "##re"],
        ["", "a", "▁", "b", "c"],
    ],
)
def test_list_of_labels_is_read_as_pyctcdecode_reads_it(labels):
    peer = pytest.importorskip("pyctcdecode").build_ctcdecoder(labels)
    decoder, logits = ctcfusion.build_ctcdecoder(labels), np.log(np.eye(5)[1:] * 0.9999 + 0.00002)
    assert (decoder._alphabet.labels, decoder.decode(logits)) == (peer._alphabet.labels, peer.decode(logits))


def test_name_of_a_space_stays_among_the_labels_and_prints_a_space():
    labels = ["[PAD]", "[SPACE]", "a", "|"]
    decoder = ctcfusion.build_ctcdecoder(labels)
    assert decoder._alphabet.labels == ["", "[SPACE]", "a", " "]
    assert decoder.decode(np.eye(4)[[2, 1, 2, 3, 2]]) == "a a a"
