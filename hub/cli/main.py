"""The `memstream` command."""

import json
import os
import sys
from importlib import import_module
from typing import Any

import click

from hub import __version__
from hub.cli.output import printable
from hub.config import export_network_variables
from hub.errors import MemstreamError, describe
from hub.home import Home

_FOLDER = os.path.join(os.path.dirname(__file__), "commands")


class _Commands(click.Group):
    """Loads a command from the module of its name, so that each pays only for its own imports."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = (name.removesuffix(".py") for name in os.listdir(_FOLDER) if not name.startswith("_"))
        return sorted(name.rstrip("_").replace("_", "-") for name in modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = cmd_name.replace("-", "_") + "_" * (cmd_name == "import")
        command: click.Command = import_module(f"hub.cli.commands.{module}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        wants_json = "--json" in ctx.args  # Before the arguments are parsed, since that may fail.
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if wants_json:
                click.echo(json.dumps({"error": error.format_message()}, ensure_ascii=False))
            raise
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("MEMSTREAM_DEBUG"):
                raise
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if not isinstance(error, MemstreamError):
                error = MemstreamError(f"{describe(error)}.", "Set MEMSTREAM_DEBUG=1 to see where.")
            if ctx.meta.get("json"):
                click.echo(json.dumps(error.details(), ensure_ascii=False))
            click.echo(printable(f"Error: {error}"), err=True)
            sys.exit(error.exit_code)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="memstream")
def cli() -> None:
    """An AI agent's memory as a stream: notes in git, events on NATS, and sinks that keep up."""
    export_network_variables(Home())


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":  # Paths in git are UTF-8, whatever the locale says.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", "-P", "-m", "hub", *sys.argv[1:]])
    arguments = sys.argv[1:]
    name = next((word for word in arguments if not word.startswith("-")), None)
    if name == "hook" and not {"-h", "--help"} & set(arguments):
        # Click exits with 2 for a flag that it does not know, and a client then rejects the user's prompt.
        from hub.clients import guard

        guard.run(arguments)
    else:
        cli(prog_name="memstream")
