"""A grid search over alpha and beta. Give a file name to get the heat map too (this needs matplotlib)."""

import sys

import numpy as np
import sample_data

from ctcfusion import build_decoder, tune

labels, utterances, references = sample_data.load()
decoder = build_decoder(labels, sample_data.LM)

result = tune(decoder, utterances, references, alphas=np.arange(1, 11) / 5, betas=np.arange(-2, 6))
print(result)
print("\nTuned:", result.tuned_decoder().decode(utterances[0]))
if len(sys.argv) > 1:
    result.plot(sys.argv[1])
