"""KenLM's files: the binary layouts, ARPA text, and look-ups in them."""
