"""How well confidence says the chance of being right, and the fit of its coefficients."""

import random
import re
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from benchmarks.orders import Orders
from benchmarks.sets import DataSet
from benchmarks.timing import table
from ctcfusion import build_decoder
from ctcfusion.runtime.hypotheses import read_words
from ctcfusion.search.results import confidence as model

SERIAL = r"[A-Z]{3}-[0-9]{5}-[A-Z]{2}"
COMMANDS = ["call (?P<who>.+)", "play (?P<song>.*)", "go .*", ".* please", "turn (on|off) the .+"]
MOST_FORCED = 160  # utterances of a set that is decoded under a constraint
BINS = 10

# The weight on the fourth power of each row's gap, which keeps any one row from being far off
WORD_FAIRNESS = 15_000
TEXT_FAIRNESS = 300


@dataclass
class Evidence:
    """Of the words, or of the texts, of one row."""

    features: np.ndarray
    is_right: np.ndarray

    def confidences(self, coefficients):
        return 1 / (1 + np.exp(np.minimum(-self.features @ coefficients, 50)))


@dataclass
class Judged:
    """A row of the table. It may have no words to judge."""

    domain: str
    words: Evidence | None
    texts: Evidence


def _judge(data, decoder, patterns=None, judges_words=True):
    """With `patterns`, one for each of the first utterances."""
    if patterns:
        pairs = zip(data.emissions, patterns[:MOST_FORCED], strict=False)
        found = [decoder.decode_beams(logits, nbest=1, pattern=pattern)[0] for logits, pattern in pairs]
    else:
        emissions = data.emissions[: MOST_FORCED if decoder._engine.lexicon else None]
        found = [own[0] for own in decoder.decode_beams_batch(None, emissions, nbest=1)]
    return _judged(data, decoder, found, judges_words)


def _judged(data, decoder, found, judges_words=True):
    text_features = np.array([each._text_features for each in found])
    if isinstance(data, Orders):  # which words of a wrong order are wrong is not known
        return Judged(data.domain, None, Evidence(text_features, data.are_right([each.text for each in found])))
    pairs = [
        ([data.comparable(word) for word in each.text.split()], data.comparable(said).split())
        for each, said in zip(found, data.references, strict=False)
    ]
    texts = Evidence(text_features, np.array([" ".join(written).split() == said for written, said in pairs]))
    records = np.concatenate([read_words(decoder._engine.tables, each._labels.joined())[1] for each in found])
    word_features = np.array([model.word_features(record) for record in records.view(np.recarray)])
    words = Evidence(word_features, np.concatenate([_right_words(*pair) for pair in pairs]))
    return Judged(data.domain, words if judges_words else None, texts)


def _right_words(written, said):
    right = np.zeros(len(written), bool)
    for block in Levenshtein.opcodes(written, said):
        right[block.src_start : block.src_end] = block.tag == "equal"
    return right


def fit(rows, fairness=0):
    """Logistic regression by Newton's method. Each row counts the same, however large it is."""
    weights = np.zeros(rows[0].features.shape[1])
    for _ in range(30):
        curvature = 1e-3 * np.eye(len(weights))
        slope = -1e-3 * weights
        for row in rows:
            p = row.confidences(weights)
            spread = row.features.T * p * (1 - p) / len(p)
            gap = np.mean(row.is_right - p)
            curvature += spread @ row.features + 3 * fairness * gap**2 * np.outer(spread.sum(1), spread.sum(1))
            slope += row.features.T @ (row.is_right - p) / len(p) + fairness * gap**3 * spread.sum(1)
        weights += np.linalg.solve(curvature, slope)
    return weights


def _listed(coefficients):
    return ", ".join(f"{value:.2f}" for value in coefficients)


def _auc(scores, is_right):
    wrong = np.sort(scores[~is_right])
    right = scores[is_right]
    if min(len(wrong), len(right)) < 5:
        return ""
    below = (np.searchsorted(wrong, right, "left") + np.searchsorted(wrong, right, "right")) / 2
    return f"{below.mean() / len(wrong):.2f}"


def _cells(evidence, shipped, held_out):
    """The share that is right, the mean confidence under both fits, and under the second its error and AUC."""
    if evidence is None:
        return [""] * 4
    p = evidence.confidences(held_out)
    bins = np.minimum((p * BINS).astype(int), BINS - 1)
    error = np.abs(np.bincount(bins, p - evidence.is_right)).sum() / len(p)
    means = f"{p.mean():.2f} ({evidence.confidences(shipped).mean():.2f})"
    return [f"{evidence.is_right.mean():.2f}", means, f"{error:.2f}", _auc(p, evidence.is_right)]


def _near_misses(data):
    """Each reference as a pattern. In every other one, a word is replaced, as if a slot lacked the value spoken."""
    draw = random.Random(0)
    spoken = [re.sub("[^a-z' ]", "", data.comparable(said)).split() for said in data.references]
    for words in spoken[::2]:
        words[draw.randrange(len(words))] = draw.choice(draw.choice(spoken))
    return [" ".join(words) for words in spoken]


def _constrained_rows(speech, orders, small_lm):
    first = speech[0]
    serials = DataSet(first.path.with_name("ppocr-serials.npz"), None)
    plain = build_decoder(first.labels)
    closed = build_decoder(first.labels, lexicon=orders.vocabulary)
    rows = {
        "ppocr-serials, its pattern": _judge(serials, build_decoder(serials.labels), [SERIAL] * MOST_FORCED),
        f"{first.name}, 5,000 words": _judge(first, first.decoder(small_lm, lexicon=first.words[:5000])),
        f"{orders.name}, its lexicon": _judge(orders, closed),
        f"{first.name}, the coffee lexicon": _judge(first, closed),
        f"{orders.name}, its grammar": _judge(orders, plain, [orders.pattern] * MOST_FORCED),
        f"{first.name}, the coffee grammar": _judge(first, plain, [orders.pattern] * MOST_FORCED, False),
    }
    for data in speech:
        openings = [" ".join(data.comparable(said).split()[:2]) for said in data.references]
        fitting = [f"{opening}.*" if opening.replace(" ", "").isalpha() else ".*" for opening in openings]
        rows[f"{data.name}, commands"] = _judge(data, data.decoder(), COMMANDS * MOST_FORCED, False)
        rows[f"{data.name}, no model, commands"] = _judge(
            data, build_decoder(data.labels), COMMANDS * MOST_FORCED, False
        )
        rows[f"{data.name}, near misses"] = _judge(data, build_decoder(data.labels), _near_misses(data), False)
        rows[f"{data.name}, its first words"] = _judge(data, data.decoder(), fitting, False)
    return rows


def _transcript_evidence(data):
    """In a third of the references, every fifth word is replaced by one that is drawn from the others."""
    draw = random.Random(0)
    decoder = build_decoder(data.labels)
    spoken = [data.comparable(said).split() for said in data.references]
    confidences, right_words, lines = [], [], []
    for logits, said in zip(data.emissions[:MOST_FORCED], spoken, strict=False):
        written = said[:]
        if draw.random() < 1 / 3:
            for place in range(draw.randrange(min(len(said), 5)), len(said), 5):
                written[place] = draw.choice(draw.choice(spoken))
        (segment,) = decoder.align_transcript(logits, " ".join(written)).segments
        if segment.words and "".join(written).replace("'", "").isalpha():
            unheard = model.logistic(model.WRITTEN_WORD_COEFFICIENTS, model.written_word_features(0.0))
            own = [unheard if piece.start is None else piece.confidence for piece in segment._pieces]
            confidences += own
            right_words += [a == b for a, b in zip(written, said, strict=True)]
            lines.append((model.written_line_features(own), written == said))
    p = np.array(confidences).clip(1e-9, 1 - 1e-9)
    offset, slope = model.WRITTEN_WORD_COEFFICIENTS
    features = np.column_stack([np.ones(len(p)), (np.log(p / (1 - p)) - offset) / slope])
    texts = Evidence(*map(np.array, zip(*lines, strict=True)))
    return Judged(data.domain, Evidence(features, np.array(right_words)), texts)


def _report(rows, shown, shipped, fairness):
    """The lines of the table, and the coefficients that all the rows give."""

    def fitted_without(domain):
        others = [row for row in rows.values() if row.domain != domain]
        words = fit([row.words for row in others if row.words], fairness[0])
        return words, fit([row.texts for row in others], fairness[1])

    fits = {domain: fitted_without(domain) for domain in {None, *(rows[name].domain for name in shown)}}
    lines = [
        [
            name,
            *_cells(rows[name].words, shipped[0], fits[rows[name].domain][0]),
            *_cells(rows[name].texts, shipped[1], fits[rows[name].domain][1]),
        ]
        for name in shown
    ]
    return lines, fits[None]


def confidence(suite_rows, orders, small_lm):
    by_name = {row.data.name: row.data for row in reversed(suite_rows)}  # each with its first model
    speech = [data for data in reversed(by_name.values()) if not data.is_lines]
    rows = {f"{row.data.name}, {row.model_name}": _judge(row.data, row.decoder) for row in suite_rows}
    rows |= {f"{name}, no model": _judge(data, build_decoder(data.labels)) for name, data in by_name.items()}
    rows |= _constrained_rows(speech, orders, small_lm)
    hidden = ("books3-small", "books3-every-100", "no model", "commands", "its first words", "near misses")
    shown = [name for name in rows if not name.endswith(hidden)]
    shipped = model.WORD_COEFFICIENTS, model.TEXT_COEFFICIENTS
    lines, fitted = _report(rows, shown, shipped, (WORD_FAIRNESS, TEXT_FAIRNESS))

    written = {f"{data.name}, transcripts": _transcript_evidence(data) for data in speech if "earn" not in data.name}
    shipped_for_written = model.WRITTEN_WORD_COEFFICIENTS, model.WRITTEN_LINE_COEFFICIENTS
    written_lines, fitted_for_written = _report(written, list(written), shipped_for_written, (0, 0))

    def accepted(name):
        return np.mean(rows[name].texts.confidences(model.TEXT_COEFFICIENTS) > 0.5)

    commands = max(accepted(name) for name in rows if name.endswith("commands"))
    missed = rows[f"{speech[0].name}, near misses"].texts
    near_misses = np.mean(missed.confidences(model.TEXT_COEFFICIENTS)[~missed.is_right] > 0.5)
    titles = ["right", "confidence", "error", "AUC"]
    header = ["Set", *(f"{unit}: {title}" for unit in ("Words", "Texts") for title in titles)]
    return (
        f"{table(header, lines + written_lines)}\n\n"
        f"At 0.5, the coffee grammar accepts {accepted(f'{orders.name}, its grammar'):.1%} of its orders and "
        f"{accepted(f'{speech[0].name}, the coffee grammar'):.1%} of {speech[0].name}. Five commands with a free slot, "
        f"such as `{COMMANDS[0]}`, accept at most {commands:.1%} of "
        f"any set of other speech. Of sentences that differ from their pattern in one word, {near_misses:.0%} are "
        f"accepted. A fit on all rows gives {_listed(fitted[0])} for words, and {_listed(fitted[1])} "
        f"for texts. For transcripts it gives {_listed(fitted_for_written[0])} and {_listed(fitted_for_written[1])}."
    )
