"""The decoders compared. Each maker takes a data set and returns `decode(matrix, setting) -> text`.

A setting is None for the defaults, or three numbers: beam width, threshold and token floor; for Flashlight
and its interface, beam, tokens and threshold.
"""

import functools
import importlib
import logging
import math
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import timed
from ctcfusion.torchaudio import ctc_decoder

TORCHAUDIO_DEFAULTS = (50, None, 50)


def ours(data):
    decoder = data.decoder()

    def decode(matrix, setting):
        return decoder.decode(matrix, *setting or ())

    decode.forget = decoder._engine._idle.clear
    return decode


def lap(decode, data, setting=None):
    """Seconds an utterance, and the texts. What we remember of the model from an earlier lap is dropped first."""
    getattr(decode, "forget", list)()
    for matrix in data.matrices[:10]:  # backwards, so that warming up teaches nothing
        decode(matrix[::-1].copy(), setting)
    seconds, texts = timed(lambda: [decode(matrix, setting) for matrix in data.matrices])
    return seconds / len(texts), texts


def greedy(data):
    pieces = np.array(data.alphabet.pieces, object)
    blank = data.alphabet.blank

    def decode(matrix, setting):
        path = matrix.argmax(axis=1)
        return "".join(pieces[path[(np.diff(path, prepend=blank) != 0) & (path != blank)]])

    return decode


def peer_decoder(module, data):
    """At its default weights, with the model's word list, and labels in the model's case."""
    logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
    build = importlib.import_module(module).build_ctcdecoder
    return build(data.labels_in_lm_case, str(data.lm), data.words)


def _pyctcdecode_style(module, data):
    decoder = peer_decoder(module, data)
    names = ("beam_width", "beam_prune_logp", "token_min_logp")
    return lambda matrix, setting: decoder.decode(matrix, **dict(zip(names, setting or (), strict=False)))


def _spellings(data):
    letters = set(data.labels_in_lm_case)
    return {word: [*word, "|"] for word in data.words if letters.issuperset(word)}


def flashlight(data):
    """The engine alone, set up as torchaudio does it: a lexicon of all the model's words and max smearing."""
    from flashlight.lib.text import decoder as fl
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    labels = data.labels_in_lm_case
    spellings = _spellings(data)
    words = Dictionary([*spellings, "<unk>"])
    silence = labels.index("|")
    lm = KenLM(str(data.lm), words)
    trie = fl.Trie(len(labels), silence)
    for index, spelling in enumerate(spellings.values()):
        trie.insert([labels.index(label) for label in spelling], index, lm.score(lm.start(False), index)[1])
    trie.smear(fl.SmearingMode.MAX)
    alpha, beta = data.weights

    @functools.cache
    def decoder(beam, tokens, threshold):
        scores = alpha * math.log(10), beta, -math.inf, 0.0
        options = fl.LexiconDecoderOptions(beam, tokens or len(labels), threshold, *scores, True, fl.CriterionType.CTC)
        return fl.LexiconDecoder(options, trie, lm, silence, data.alphabet.blank, len(spellings), [], False)

    def decode(matrix, setting):
        best = decoder(*setting or TORCHAUDIO_DEFAULTS).decode(matrix.ctypes.data, *matrix.shape)[0]
        return " ".join(words.get_entry(index) for index in best.words if index >= 0)

    return decode


def our_torchaudio(data):
    labels = data.labels_in_lm_case
    (alpha, beta) = data.weights

    @functools.cache
    def decoder(beam, tokens, threshold):
        with tempfile.TemporaryDirectory() as folder:
            lexicon = Path(folder, "lexicon.txt")
            lexicon.write_text("".join(f"{word} {' '.join(way)}\n" for word, way in _spellings(data).items()))
            scores = alpha * math.log(10), beta, -math.inf, 0.0, True, labels[data.alphabet.blank]
            return ctc_decoder(lexicon, labels, data.lm, None, 1, beam, tokens, threshold, *scores)

    return lambda matrix, setting: " ".join(decoder(*setting or TORCHAUDIO_DEFAULTS)(matrix[None])[0][0].words)


MAKERS = {
    "ctcfusion": ours,
    "ctcfusion.torchaudio": our_torchaudio,
    "NumPy greedy": greedy,
    "pyctcdecode": functools.partial(_pyctcdecode_style, "pyctcdecode"),
    "ctc-beam-decoder": functools.partial(_pyctcdecode_style, "ctc_beam_decoder"),
    "Flashlight": flashlight,
}
