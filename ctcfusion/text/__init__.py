"""Labels, and the way from a user's text to what the labels write."""
