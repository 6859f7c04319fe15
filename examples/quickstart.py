"""Greedy and fused transcripts of noisy speech, side by side."""

import sample_data

from ctcfusion import build_decoder, error_counts

labels, utterances, references = sample_data.load()
decoder = build_decoder(labels, sample_data.LM)

greedy = [decoder.decode_greedy(logits) for logits in utterances]
fused = [decoder.decode(logits) for logits in utterances]

changed = [texts for texts in zip(references, greedy, fused, strict=True) if texts[1] != texts[2]]
for reference, before, after in changed[:5]:
    print(f"reference  {reference}\ngreedy     {before}\nfused      {after}\n")
print("greedy:", error_counts(greedy, references))
print("fused: ", error_counts(fused, references))
