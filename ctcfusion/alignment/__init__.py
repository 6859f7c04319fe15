"""Times and exact scores for a text that is already known."""
