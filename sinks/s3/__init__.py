"""An archive of every event, on S3 or a compatible store."""

from sinks.s3.sink import S3

__all__ = ["S3"]
