"""Searching for the weights that give the fewest errors."""
