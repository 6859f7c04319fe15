"""Language models: KenLM's files, Python objects, and the weights that fuse them with the acoustics."""
