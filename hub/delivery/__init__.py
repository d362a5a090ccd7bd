"""The sink contract and the runner. Nothing here opens the clone."""
