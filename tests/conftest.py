import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from ctcfusion import LanguageModel, build_decoder

ROOT = Path(__file__).parent.parent
DATA = ROOT / "data"


@pytest.fixture(scope="session")
def speech(tmp_path_factory):
    """The sample data, with its language model as a binary too."""
    binary = tmp_path_factory.mktemp("speech") / "books.bin"
    LanguageModel(DATA / "books3-small.arpa.gz").save_binary(binary)
    references = dict(line.split("\t") for line in (DATA / "transcripts.tsv").read_text().splitlines())
    with np.load(DATA / "wav2vec2-sample.npz") as archive:
        logits = [archive[name].astype(np.float32) for name in references]
    labels = json.loads((DATA / "wav2vec2-labels.json").read_text())
    return SimpleNamespace(labels=labels, logits=logits, references=list(references.values()), lm=binary)


@pytest.fixture
def decoder(speech):
    return build_decoder(speech.labels, speech.lm, alpha=0.5, beta=1.0)


@pytest.fixture
def arpa(tmp_path):
    """Writes an oracle's model to a new file."""
    return lambda model: model.write(tmp_path / f"model-{len(list(tmp_path.iterdir()))}.arpa")
