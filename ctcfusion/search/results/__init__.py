"""What is read from the beam and its lattice: texts, times and confidence."""
