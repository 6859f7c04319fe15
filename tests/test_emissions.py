"""The forms in which logits come."""

import itertools
import math

import numpy as np
import pytest
from oracle import LETTERS, log_softmax, random_logits, said

import ctcfusion
from ctcfusion import build_decoder, error_counts
from ctcfusion.runtime.logits import as_matrix


@pytest.mark.parametrize("types", [("f2",), ("f4", "f8"), ("f2", "f4")])
@pytest.mark.parametrize("length", [1, 40])
def test_probabilities(types, length):
    logits, decoder = random_logits(1, length, LETTERS, spread=4), build_decoder(LETTERS)
    probabilities, stream = np.exp(log_softmax(logits)), decoder.stream()
    for dtype in types:
        probabilities = probabilities.astype(dtype)
    for row in probabilities:
        stream.feed(row[None])
    expected = decoder.decode_beams(logits)[0]
    for best in (decoder.decode_beams(probabilities)[0], stream.finish()[0]):
        assert (best.text, best.lm_score) == (expected.text, pytest.approx(expected.lm_score, abs=0.02))


@pytest.mark.parametrize("filler", [0, -100, -np.inf])
@pytest.mark.parametrize("convert", [np.asarray, lambda logits: np.exp(log_softmax(logits))])
def test_padding(decoder, speech, filler, convert):
    logits = convert(speech.logits[0])
    padded = np.pad(logits, [(0, 200), (0, 0)], constant_values=filler)
    assert decoder.decode_beams(padded) == decoder.decode_beams(logits)
    assert (decoder.decode(padded), decoder.decode_greedy(padded)) == (
        decoder.decode(logits),
        decoder.decode_greedy(logits),
    )


def test_arguments_of_many_types(speech):
    plain = build_decoder(speech.labels, str(speech.lm), alpha=1.0, beta=0.5)
    vocabulary = {label: column for column, label in reversed(list(enumerate(speech.labels)))}
    decoder, logits = (
        build_decoder(vocabulary, speech.lm, alpha=np.float32(0.5), beta=np.float32(0.5)),
        speech.logits[0],
    )
    decoder.reset_params(alpha=1)
    read_only = logits.copy()
    read_only.flags.writeable = False
    others = (
        logits[None],
        logits.tolist(),
        np.asfortranarray(logits),
        logits.astype(">f4"),
        np.repeat(logits, 2, 1)[:, ::2],
    )
    for same in (
        *others,
        read_only,
        logits.astype("f2"),
        np.asfortranarray(logits, "f2"),
        logits.astype(np.longdouble),
    ):
        assert decoder.decode_beams(same, beam_width=np.int64(32)) == plain.decode_beams(logits)


def test_torch_tensors(decoder, speech):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(speech.logits[0], requires_grad=True)
    assert decoder.decode(tensor * 1) == decoder.decode(speech.logits[0])
    assert decoder.decode(tensor.bfloat16()[None]) == decoder.decode(tensor.bfloat16().float())
    assert decoder.decode_batch(None, tensor[None], torch.tensor([50])) == [decoder.decode(tensor[:50])]


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("columns", [0, -1, slice(None)])
def test_nan_names_the_frame(value, dtype, columns):
    decoder, logits = build_decoder(LETTERS), said("abcdefgh").astype(dtype)
    logits[9, columns] = value
    for call in (decoder.decode, decoder.decode_greedy, decoder.decode_beams, decoder.stream().feed):
        with pytest.raises(ValueError, match=r"frame 9\b"):
            call(logits)
    assert decoder.decode(logits[:9]) == "abcde"


DAMAGE = {
    "rounded": lambda p: p.round(2),
    "top 5": lambda p: p * (p >= np.sort(p, axis=1)[:, -5:-4]),
    "bytes over 255": lambda p: (p * 255).astype(np.uint8) / 255,
    "bytes": lambda p: (p * 255).astype(np.uint8),
    "blank scaled": lambda p: p * [0.9, *[1] * 31],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_probabilities_that_do_not_sum_to_one(decoder, speech, damage):
    texts = [decoder.decode(DAMAGE[damage](np.exp(log_softmax(logits)))) for logits in speech.logits]
    assert error_counts(texts, decoder.decode_batch(None, speech.logits)).wer < 0.04


def top(matrix, count=8):
    indices = np.argsort(-matrix, axis=-1)[..., :count]
    return np.take_along_axis(matrix, indices, -1), indices


@pytest.mark.parametrize("convert", [log_softmax, lambda logits: np.exp(log_softmax(logits)), np.asarray])
def test_top_k(decoder, speech, convert):
    pairs, dense = [top(convert(logits)) for logits in speech.logits], decoder.decode_batch(None, speech.logits)
    stream = decoder.stream()
    stream.feed(pairs[0])
    assert decoder.decode_batch(None, pairs) == list(decoder.decode_many(pairs)) == list(map(decoder.decode, pairs))
    assert error_counts(decoder.decode_batch(None, pairs), dense).wer < 0.005
    assert stream.finish()[0].text == dense[0]


def test_labels_that_are_left_out_share_the_rest():
    pair = np.log([[0.5, 0.3]]), np.array([[1, 2]])
    assert build_decoder(["", "a", "b", "c"]).align(pair, "c").logit_score == pytest.approx(math.log(0.1), abs=1e-5)
    with pytest.raises(ValueError, match="indices run from 1 to 2; there are 2"):
        build_decoder(["", "a"]).decode(pair)


def test_top_k_of_a_padded_tensor(decoder, speech):
    torch = pytest.importorskip("torch")
    rows = [torch.tensor(logits).log_softmax(-1) for logits in speech.logits[:5]]
    batch, lengths = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).topk(16), [len(each) for each in rows]
    dense = decoder.decode_batch(None, rows)
    assert decoder.decode_batch(None, batch, lengths) == decoder.decode_batch(None, batch) == dense
    assert ctcfusion.tune(decoder, batch, dense, [0.5], [1.0]).wer == 0


WIDE_LABELS = ["", " ", *map(chr, range(0x4E00, 0x4E00 + 700))]


def wide_logits(seed):
    """Each frame has a likely label, and some have rivals."""
    random = np.random.default_rng(seed)
    logits = random.normal(0, 1, (40, len(WIDE_LABELS)))
    for spread in (16, 13, 13):
        logits[np.arange(40), random.choice([0, 0, 1, 5, 300, 511, 512, 701], 40)] += spread
    return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize("convert", [np.asarray, np.exp])
@pytest.mark.parametrize("k", [1, 3, 16])
@pytest.mark.parametrize(
    "options",
    [{}, {"token_min_logp": -5}, {"token_min_logp": -30}, {"hotwords": {"丁七": 12}}, {"pattern": "[丁七] ?.*"}],
    ids=str,
)
def test_listed_rows_are_searched_as_their_whole_rows_are(convert, k, options):
    decoder, logits = build_decoder(WIDE_LABELS).with_options(**options), wide_logits(k)
    logits[-3:] = -100
    indices = np.argsort(-logits, axis=1)[:, :k]
    top = convert(np.take_along_axis(logits, indices, axis=1)), indices
    whole = as_matrix(top, decoder._engine.columns)
    listed, expanded = (decoder.decode_beams(own, nbest=3) for own in (top, whole))
    assert [(h.text, h.text_frames, pytest.approx(h.lm_score, abs=1e-3)) for h in listed] == [
        (h.text, h.text_frames, h.lm_score) for h in expanded
    ]
    assert decoder.decode_batch(2, [top, whole, top]) == [decoder.decode(top)] * 3 == [listed[0].text] * 3


@pytest.mark.parametrize("convert", [np.asarray, np.exp, lambda logits: logits + 30])
def test_wide_rows_have_their_exact_scores_and_faults(convert):
    decoder, logits = build_decoder(WIDE_LABELS), wide_logits(0)
    best = decoder.decode_beams(convert(logits), 100, -25, -12)[0]
    assert best.lm_score == pytest.approx(decoder.align(logits, best.text).lm_score, abs=0.02)
    assert decoder.decode_greedy(convert(logits)).replace(" ", "") == "".join(
        WIDE_LABELS[label].strip() for label, _ in itertools.groupby(logits.argmax(axis=1))
    )
    for column in (2, 400, 700):
        faulty = convert(logits).copy()
        faulty[7, column] = np.nan
        with pytest.raises(ValueError, match="frame 7"):
            decoder.decode(faulty)
