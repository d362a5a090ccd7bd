"""The whole memory as plain markdown in one Google document."""

from sinks.google_docs.sink import GoogleDocs

__all__ = ["GoogleDocs"]
