"""From text to an interpolated modified Kneser-Ney model: text, corpus, parts, counting, smoothing, trainer."""
