"""memstream: an AI agent's memory as a stream."""

__version__ = "0.1.0"
