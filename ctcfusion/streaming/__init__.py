"""Decoding frames as they arrive: the stream, its partial results, and the ends of its segments."""
