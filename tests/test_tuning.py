"""`tune` and the error rates that it reports."""

import csv
import json
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from oracle import LETTERS, said

from ctcfusion import Decoder, build_decoder, error_counts, evaluate, tune
from ctcfusion.metrics import confusions, normalise
from ctcfusion.tuning import grid, outcomes


def test_error_counts():
    counts = error_counts(["the bat sat down", "on", ""], ["The cat sat.", "on it", ""])
    assert (counts[:3], counts.wer, counts.cer) == ((1, 1, 1), 3 / 5, 9 / 16)
    assert confusions([(["the", "bat", "sat", "down"], ["the", "cat", "sat"])]) == {("cat", "bat"): 1, ("", "down"): 1}
    assert normalise("“Well-known,” she said: ‘don’t’ -- the dogs' CAFÉ!") == "well known she said don't the dogs' café"


def test_every_point_equals_a_plain_loop(decoder, speech):
    axes = {
        "unk_score_offsets": [-1, -6],
        "hotword_weights": [2, 12],
        "beam_widths": [2, 16],
        "token_min_logps": [-2, -7],
    }
    before, hotwords = decoder._weights, ["walnut", "ferry"]
    result = tune(decoder, iter(speech.logits), speech.references, [0.2, 0.9], [1], hotwords=hotwords, **axes)
    assert (len(result.grid), decoder._weights) == (32, before)
    for row in result.grid:
        same = decoder.with_params(alpha=row.alpha, beta=row.beta, unk_score_offset=row.unk_score_offset)
        options = {name: getattr(row, name) for name in result.options}
        assert row.errors == error_counts(
            same.decode_batch(None, speech.logits, hotwords=hotwords, **options), speech.references
        )
    texts = result.tuned_decoder().decode_batch(None, speech.logits, hotwords=hotwords, **result.options)
    assert error_counts(texts, speech.references).wer == result.wer == min(row.wer for row in result.grid)


def test_report(decoder, speech, tmp_path):
    written = [f"{reference.capitalize()}." for reference in speech.references]
    result = tune(decoder, speech.logits, written, np.array([0.0, 0.05, 0.1]), [0, 1, 2], metric="cer")
    assert result.cer == min(row.cer for row in result.grid)
    assert result.greedy == error_counts(map(decoder.decode_greedy, speech.logits), speech.references)
    assert result.without_lm == error_counts(map(build_decoder(speech.labels).decode, speech.logits), speech.references)
    assert result.gain_interval[0] < result.without_lm.cer - result.cer < result.gain_interval[1]
    assert result.unknown_word_rate == pytest.approx(1 / 492)
    assert "alpha" in result.edges
    assert f"{result.cer:.2%}" in str(result)
    assert "edge of the grid" in str(result)
    result.to_csv(tmp_path / "grid.csv")
    rows = list(csv.DictReader((tmp_path / "grid.csv").read_text().splitlines()))
    assert [float(row["wer"]) for row in rows] == [row["wer"] for row in json.loads(result.to_json())["grid"]]
    pytest.importorskip("matplotlib")
    assert result.plot(tmp_path / "grid.png").axes[0].get_title().startswith(f"CER {result.cer:.2%}")
    assert (tmp_path / "grid.png").read_bytes().startswith(b"\x89PNG")


def test_free_search_and_executors(decoder, speech):
    free = tune(decoder, speech.logits, speech.references)
    fine = tune(decoder, speech.logits, speech.references, np.arange(15) / 10, np.arange(-4, 11) / 2)
    assert len(free.grid) <= len(fine.grid) / 3
    assert min(row.wer for row in free.grid) <= fine.wer + 0.005
    with ProcessPoolExecutor(2) as pool:
        assert tune(decoder, speech.logits, speech.references, pool=pool) == free


def test_few_utterances_do_not_move_the_automatic_weights(decoder, speech):
    logits, references = speech.logits[:20], speech.references[:20]
    result = tune(decoder, logits, references)
    automatic = error_counts(build_decoder(speech.labels, speech.lm).decode_batch(None, logits), references)
    assert (result.alpha, result.beta, result.tuned_decoder().alpha) == (None, None, None)
    assert result.automatic == result.best.errors == automatic
    assert "automatic" in str(result)


def test_real_gain_does_move_them(speech):
    """These frames are very sure of a wrong letter in each utterance, so that only a heavy alpha mends it."""
    texts = [text.lower() for text in speech.references if " THE " in text]
    logits = [np.maximum(said(text.replace(" the ", " tho ", 1), [*LETTERS, "'"]), -40) for text in texts]
    for matrix, text in zip(logits, texts, strict=True):
        matrix[2 * (text.index(" the ") + 3), LETTERS.index("e")] = -4.9
    result = tune(build_decoder([*LETTERS, "'"], speech.lm), logits, texts)
    assert result.alpha is not None
    assert result.wer < result.automatic.wer / 2


@pytest.mark.parametrize("target", [(0.5, 0), (2.6, -7), (0, 9)])
def test_search_moves_outward(target):
    axes = dict.fromkeys(grid.AXES, (1,)) | {"alpha": grid.FREE_ALPHA, "beta": grid.FREE_BETA}
    best = grid.explore(
        axes, lambda points: [25 * (p.alpha - target[0]) ** 2 + (p.beta - target[1]) ** 2 for p in points]
    )
    assert (best.alpha, best.beta) == target


def test_bootstrap_interval_matches_the_normal_one():
    differences = np.random.default_rng(0).integers(-2, 4, 400)
    low, high = outcomes.gain_intervals(differences[None] + 5, np.full(400, 5), np.full(400, 10), 0)[0]
    spread = 1.96 * differences.std() / 20
    assert (low * 10, high * 10) == pytest.approx((differences.mean() - spread, differences.mean() + spread), abs=0.03)


def test_faults(decoder, speech):
    for logits in (speech.logits[1:], iter(speech.logits[1:])):
        with pytest.raises(ValueError, match="39 logits matrices but 40 references"):
            tune(decoder, logits, speech.references)
    with pytest.raises(ValueError, match="no language model"):
        tune(build_decoder(speech.labels), speech.logits, speech.references)
    with pytest.raises(ValueError, match=r"alpha.*NaN"):
        tune(decoder, speech.logits, speech.references, [np.nan])
    with pytest.raises(ValueError, match="no words"):
        tune(decoder, speech.logits[:1], ["..."])
    with pytest.raises(ValueError, match=r"utterance 1.*transposed"):
        tune(decoder, [speech.logits[0], speech.logits[1].T], ["a", "b"])


def test_cross_validation_never_lets_an_utterance_choose_its_own_point():
    """Each point is perfect for one utterance and the worst for the others, but for one that is fair for all."""
    costs = np.vstack([3 - 30 * np.eye(5), np.full(5, 2)])
    chosen = outcomes.chosen_by_other_folds(costs, 0)
    assert (chosen != np.arange(5)).all()
    assert costs[chosen, np.arange(5)].sum() > costs.sum(axis=1).min()


def test_ties_with_best(decoder, speech):
    result = tune(decoder, speech.logits, speech.references, [0.5, 0.501, 6], [1])
    assert [row.ties_with_best for row in result.grid] == [True, True, False]


def test_function_as_metric(decoder, speech):
    result = tune(decoder, speech.logits, speech.references, [0.5], [-20, 1], metric=lambda text, _: text.count(" "))
    assert (result.beta, result.metric) == (-20, "cost")


def test_what_is_found_stays_with_the_decoder(decoder, speech, tmp_path):
    result = tune(decoder, speech.logits, speech.references, beam_width=2, hotwords=["walnut"])
    result.tuned_decoder().save_to_dir(tmp_path)
    texts = Decoder.load_from_dir(tmp_path).decode_batch(None, speech.logits)
    assert error_counts(texts, speech.references) == result.best.errors
    assert len({row.unk_score_offset for row in result.grid}) > 2


def test_errors_are_explained(decoder, speech):
    narrow, wide = (
        evaluate(decoder.with_options(beam_width=width), speech.logits, speech.references) for width in (1, 100)
    )
    assert narrow.search_errors > 5 * wide.search_errors
    assert (
        narrow.search_errors == tune(decoder, speech.logits, speech.references, [0.5], [1], beam_width=1).search_errors
    )
    assert wide.errors == error_counts(decoder.decode_batch(None, speech.logits, beam_width=100), speech.references)
    assert (wide.unknown_words.total(), wide.perplexity) == (1, decoder.language_model.perplexity(speech.references))


def test_aligned_differences():
    (worst,) = evaluate(build_decoder(LETTERS), [said("the bat sat down")], ["The cat sat."], ["one"]).utterances
    assert str(worst).splitlines()[1:] == [
        "  said:    the cat sat *",
        "  written: the bat sat down",
        "               S       I",
    ]
