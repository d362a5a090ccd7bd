"""Built-in sources. Each yields records and never touches git."""
