"""Who answers a question: a local command, the Codex CLI, or an OpenAI-compatible endpoint."""

import asyncio
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, HttpUrl, SecretStr

from hub import plugins
from hub.config import Table, expand, suggest, variables
from hub.errors import ConfigError, MemstreamError
from hub.home import Home

MAX_REPLY_BYTES = 1024 * 1024

Command = Annotated[
    list[str],
    BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value),
    Field(min_length=1),
]


class Provider(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, use_attribute_docstrings=True)

    timeout: float = Field(50, gt=0, le=3600)
    """Seconds. Some clients give up on a tool after 60."""

    @abstractmethod
    def reply(self, prompt: str) -> str: ...

    def check(self) -> None:
        """Raise for a fault that shows without asking anything."""

    def _too_slow(self) -> MemstreamError:
        return MemstreamError(
            f"The provider did not answer in {self.timeout:g} s.",
            "Try again, or raise `timeout` under [ask].",
        )


class LocalCommand(Provider):
    """Reads the prompt on standard input and prints the answer."""

    command: Command
    """The program and its arguments, as a list or one line. No shell is involved."""

    def arguments(self) -> list[str]:
        return self.command

    def check(self) -> None:
        if not shutil.which(os.path.expanduser(self.command[0])):
            raise self._cannot_run("it is missing or not executable")

    def _cannot_run(self, why: str | None) -> ConfigError:
        return ConfigError(
            f"Cannot run {self.command[0]}: {why}.",
            "Install it, or give its full path as `command` under [ask].",
        )

    def reply(self, prompt: str) -> str:
        # Files and not pipes: a helper process that the command leaves behind would hold a pipe open.
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
            try:
                process = subprocess.Popen(
                    [os.path.expanduser(self.command[0]), *self.arguments()[1:]],
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=subprocess.DEVNULL,  # Some echo the prompt there, and errors end up in logs.
                    cwd=folder,
                    # If the command is an agent with our hooks, they would hand it private notes.
                    env={**os.environ, "MEMSTREAM_HOOKS": "off"},
                    start_new_session=True,
                )
            except OSError as error:
                raise self._cannot_run(error.strerror) from error
            try:
                process.communicate(prompt.encode(), timeout=self.timeout)
            except subprocess.TimeoutExpired:
                raise self._too_slow() from None
            finally:
                if process.poll() is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    process.communicate()
            if process.returncode:
                raise MemstreamError(
                    f"{Path(self.command[0]).name} ended with status {process.returncode}.",
                    "Run it by hand to see why: it may need a login.",
                )
            output.seek(0)
            return output.read(MAX_REPLY_BYTES).decode(errors="replace")


class Codex(LocalCommand):
    """The Codex CLI, with its own login and without its tools."""

    command: Command = ["codex"]
    """The Codex program."""
    model: str | None = None
    """By default, Codex's own choice."""

    def arguments(self) -> list[str]:
        """Codex is an agent. With the user's MCP servers or a shell it could fetch private notes itself."""
        features = ("shell_tool", "unified_exec", "view_image", "hooks", "plugins", "apps", "multi_agent")
        settings = ['web_search="disabled"', *(f"features.{name}=false" for name in features)]
        return [
            *self.command,
            *(
                "exec",
                "--ignore-user-config",
                "--ephemeral",
                "--skip-git-repo-check",
                "--sandbox",
                "read-only",
            ),
            *(word for setting in settings for word in ("-c", setting)),
            *(("--model", self.model) if self.model else ()),
            "-",
        ]


class OpenAI(Provider):
    """Any endpoint that speaks OpenAI's chat completions."""

    base_url: HttpUrl
    """The address before `/chat/completions`, such as http://127.0.0.1:11434/v1."""
    model: str
    """The model's name there."""
    api_key: SecretStr | None = None
    """Sent as a bearer token."""

    def reply(self, prompt: str) -> str:
        try:
            # httpx's own time-outs are per read, so a trickling reply would never end.
            return asyncio.run(asyncio.wait_for(self._post(prompt), self.timeout))
        except TimeoutError:
            raise self._too_slow() from None

    async def _post(self, prompt: str) -> str:
        import httpx

        url = httpx.URL(str(self.base_url))
        url = url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")
        key = self.api_key.get_secret_value().strip() if self.api_key else ""
        body = {"model": self.model, "messages": [{"role": "user", "content": prompt}]}
        try:
            async with httpx.AsyncClient(timeout=None) as client:
                response = await client.post(
                    url, json=body, headers={"authorization": f"Bearer {key}"} if key else {}
                )
        except (httpx.HTTPError, UnicodeError) as error:
            # Only the error's kind: its text can quote the key.
            raise MemstreamError(
                f"The request to {url.host} failed ({type(error).__name__}).",
                "Check that it is up, and `base_url` and `api_key` under [ask].",
            ) from None
        if not response.is_success:
            status = response.status_code
            setting = "`api_key`" if status in (401, 403) else "`base_url` and `model`"
            fix = "Try again later." if status == 429 or status >= 500 else f"Check {setting} under [ask]."
            raise MemstreamError(f"{url.host} answered {status} {response.reason_phrase}.", fix)
        with suppress(ValueError, LookupError, TypeError):
            if isinstance(text := response.json()["choices"][0]["message"]["content"] or "", str):
                return text
        raise MemstreamError(f"{url.host} did not send a chat completion.", "Check `base_url` under [ask].")


PROVIDERS: dict[str, type[Provider]] = {"command": LocalCommand, "codex": Codex, "openai": OpenAI}


def load_provider(home: Home, table: Table) -> Provider:
    settings: dict[str, Any] = expand(table, variables(home))
    name = str(settings.pop("provider", ""))
    where = f"[ask] in {home.config}"
    if not name:
        raise ConfigError("No provider is set.", f"Set `provider` under {where} to {', '.join(PROVIDERS)}.")
    if name not in PROVIDERS:
        raise ConfigError(f"{where} has an unknown provider `{name}`.", suggest(name, PROVIDERS))
    try:
        return plugins.validate(PROVIDERS[name], PROVIDERS[name].model_validate, settings)
    except ConfigError as error:
        raise ConfigError(f"{where}: {error.cause}", error.fix) from None
