"""A second pass with a neural language model.

Needs the extra `models`, and downloads HuggingFaceTB/SmolLM2-135M.
"""

import sample_data

from ctcfusion import Rescorer, build_decoder, error_counts

labels, utterances, references = sample_data.load()
decoder = build_decoder(labels, sample_data.LM)
rescorer = Rescorer("HuggingFaceTB/SmolLM2-135M")

print("before:", error_counts(decoder.decode_batch(None, utterances), references))
print("after: ", error_counts(decoder.decode_batch(None, utterances, rescorer=rescorer), references))
