"""The interface of ctcdecode beside the original, which must have been built from its source."""

import importlib

from benchmarks.timing import figure, table, timed
from ctcfusion import error_counts

UTTERANCES = 200


def ctcdecode(data):
    import torch

    labels = [" " if label == "|" else label for label in data.labels_in_lm_case]
    batches = [torch.tensor(matrix).log_softmax(-1)[None] for matrix in data.matrices[:UTTERANCES]]

    def run(module, model):
        decoder = importlib.import_module(module).CTCBeamDecoder(
            labels, model, 0.5, 1.0, num_processes=1, blank_id=data.alphabet.blank, log_probs_input=True
        )
        decoder.decode(batches[0])
        seconds, results = timed(lambda: [decoder.decode(batch) for batch in batches])
        texts = ["".join(labels[own] for own in beams[0, 0, : lengths[0, 0]]) for beams, _, _, lengths in results]
        return seconds, 100 * error_counts(texts, data.references[:UTTERANCES]).wer

    rows = []
    for name, model in (("None", None), (data.lm.name.partition(".")[0], str(data.lm))):
        (theirs, their_wer), (ours, our_wer) = (run(module, model) for module in ("ctcdecode", "ctcfusion.ctcdecode"))
        rows.append(
            [name, f"{their_wer:.2f}", f"{our_wer:.2f}", figure(1000 * ours / UTTERANCES), figure(theirs / ours)]
        )
    return table(["Model", "ctcdecode, WER %", "Ours, WER %", "Ours, ms an utterance", "Times as fast"], rows)
