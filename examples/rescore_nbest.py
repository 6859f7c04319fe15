"""Rescoring n-best lists with a neural language model.

Needs `torch` and `transformers`, and downloads distilbert/distilgpt2.
"""

import sample_data
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from ctcfusion import build_decoder, error_counts

MODEL = "distilbert/distilgpt2"
NEURAL_WEIGHT = 0.4

tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForCausalLM.from_pretrained(MODEL)
tokenizer.pad_token = tokenizer.eos_token


@torch.no_grad()
def log_probabilities(texts):
    batch = tokenizer(
        [f"{tokenizer.bos_token}{text.capitalize()}." for text in texts], padding=True, return_tensors="pt"
    )
    scores = model(**batch).logits[:, :-1].log_softmax(-1).gather(2, batch.input_ids[:, 1:, None])[..., 0]
    return (scores * batch.attention_mask[:, 1:]).sum(1).tolist()


def rescored(hypotheses):
    """The neural model takes over half of the n-gram model's say."""
    neural = log_probabilities([hypothesis.text for hypothesis in hypotheses])
    totals = [h.lm_score - h.lm_part / 2 + NEURAL_WEIGHT * score for h, score in zip(hypotheses, neural, strict=True)]
    return hypotheses[totals.index(max(totals))].text


labels, utterances, references = sample_data.load()
decoder = build_decoder(labels, sample_data.LM, alpha=0.5, beta=1.0)
lists = decoder.decode_beams_batch(None, utterances, nbest=16, beam_width=100, beam_prune_logp=-12)
print("before:", error_counts([hypotheses[0].text for hypotheses in lists], references))
print("after: ", error_counts([rescored(hypotheses) for hypotheses in lists], references))
