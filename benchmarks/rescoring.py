"""A second pass with neural models, beside scoring the same lists whole in padded batches."""

import copy

import numpy as np
import torch
import transformers

from benchmarks.timing import figure, table, timed
from ctcfusion import Rescorer, error_counts

BATCH = 32


def padded_scorer(name):
    """Texts are sorted by length, so that little is padding."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer.pad_token = tokenizer.eos_token

    @torch.inference_mode()
    def score(texts):
        ordered = sorted(set(texts), key=len)
        scores = {}
        for start in range(0, len(ordered), BATCH):
            batch = ordered[start : start + BATCH]
            ids = tokenizer([tokenizer.bos_token + text for text in batch], padding=True, return_tensors="pt")
            logp = model(**ids, use_cache=False).logits[:, :-1].log_softmax(-1).gather(2, ids.input_ids[:, 1:, None])
            scores |= zip(batch, (logp[..., 0] * ids.attention_mask[:, 1:]).sum(1).tolist(), strict=True)
        return [scores[text] for text in texts]

    return score


def rescoring(data_sets, names, compared=100):
    rescorers = [Rescorer(name) for name in names]
    rows = [
        [
            data.name,
            *(
                f"{data.wer(data.decoder().decode_batch(None, data.matrices, rescorer=each)):.2f}"
                for each in (None, *rescorers)
            ),
        ]
        for data in data_sets
    ]
    data = copy.copy(data_sets[0])
    vars(data).update(matrices=data.matrices[:compared], references=data.references[:compared])
    decoder = data.decoder()
    (time, texts), (whole_time, whole_texts) = (
        timed(lambda own=own: decoder.decode_batch(None, data.matrices, rescorer=own))
        for own in (rescorers[0], Rescorer(padded_scorer(names[0])))
    )
    note = (
        f"On the first {compared} utterances of {data.name}, {names[0]} takes {figure(time / compared * 1000)} ms an "
        f"utterance, for a WER of {data.wer(texts):.2f}. Scoring the same lists whole in padded batches takes "
        f"{figure(whole_time / time)} times as long, for {data.wer(whole_texts):.2f}."
    )
    joined = np.vstack(data.matrices)
    before, after = (
        100 * error_counts(decoder.decode(joined, rescorer=own), " ".join(data.references)).wer
        for own in (None, rescorers[0])
    )
    note += f" Joined into one recording, they have a WER of {before:.2f} before rescoring and {after:.2f} after."
    return f"{table(['WER %', 'First pass', *names], rows)}\n\n{note}"
