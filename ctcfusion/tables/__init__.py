"""From labels, language models, a lexicon and hotwords to the integer tables that the search reads."""
