"""What runs the search from Python: the engine, its working memory, and pools."""
