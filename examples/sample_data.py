"""The sample data that the examples share."""

import json
from pathlib import Path

import numpy as np

DATA = Path(__file__).parent.parent / "data"
LM = DATA / "books3-small.arpa.gz"


def load():
    """The labels, a logits matrix for each utterance, and the references."""
    references = dict(line.split("\t") for line in (DATA / "transcripts.tsv").read_text().splitlines())
    with np.load(DATA / "wav2vec2-sample.npz") as archive:
        logits = [archive[name] for name in references]
    return json.loads((DATA / "wav2vec2-labels.json").read_text()), logits, list(references.values())
