"""From rows of emissions to frames, which hold only the labels worth trying."""
