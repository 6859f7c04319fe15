"""A second pass over the best texts with a neural language model. Only `causal_model` imports torch."""
