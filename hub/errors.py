"""Every error that a user can meet. Each names its cause and, where there is one, the fix.

MemstreamError
├── InvalidInput    a path, a text or an argument that cannot be accepted
├── NotFound        no such note, version, sink or dead letter
├── Conflict        the note changed since the caller read it
├── ConfigError     config.toml or env
├── StoreError      the clone cannot be read or written
├── RemoteError     the git remote refused, or cannot be reached
└── BrokerError     NATS cannot be reached, or holds something unexpected
"""

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.


class Problem(TypedDict):
    """Something stuck, as `status` shows it."""

    where: str
    cause: str
    fix: str


class MemstreamError(Exception):
    exit_code = 1

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause} {fix}".strip())
        self.cause = cause
        self.fix = fix

    def details(self) -> dict[str, object]:
        return {"error": str(self)}

    def problem(self, where: str) -> Problem:
        return Problem(where=where, cause=self.cause, fix=self.fix)


class InvalidInput(MemstreamError):
    pass


class NotFound(MemstreamError):
    pass


class Conflict(MemstreamError):
    exit_code = 2

    def __init__(self, cause: str, fix: str, *, path: str, sha: str | None, content: str) -> None:
        super().__init__(cause, fix)
        self.path = path
        self.sha = sha
        self.content = content

    def details(self) -> dict[str, object]:
        return {**super().details(), "path": self.path, "sha": self.sha, "content": self.content}


class ConfigError(MemstreamError):
    pass


class StoreError(MemstreamError):
    pass


class RemoteError(MemstreamError):
    pass


class BrokerError(MemstreamError):
    pass


def describe(error: BaseException) -> str:
    """One line about any exception, for a status or a log."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, MemstreamError):
        return str(error)
    if type(error).__name__ == "ValidationError":  # pydantic's quotes its input, which may be a note.
        return f"ValidationError: {str(error).splitlines()[0]}"
    return f"{type(error).__name__}: {error}".rstrip(": ")[:300]
