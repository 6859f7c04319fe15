"""Reading text, and writing files so that a failure loses nothing."""
