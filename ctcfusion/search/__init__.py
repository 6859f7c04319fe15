"""CTC prefix beam search over integer tables. Nothing here knows about strings, files or the public API.

A matrix goes through `scan`, `step` (stay, extend, merge), `words` (finish word) and `prune`,
which leaves a lattice in `links`. `transcript` writes its best text and `nbest` describes the others.
`session` drives the kernels from Python and owns their memory.
"""
