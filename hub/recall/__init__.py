"""Finding notes: the search index and ranking."""
