"""CTC prefix beam search, in compiled code, over the integer tables of `inputs`.

`loop` takes each row of a matrix through `scan`, which keeps the labels worth trying, and `step`, which extends and
prunes the prefixes and leaves a lattice. `results` reads texts, times and confidence from that lattice.
Text comes in as bytes in tries and goes out as UTF-8. Files, Python strings and memory are the runtime's business.
"""
