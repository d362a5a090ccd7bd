"""`memstream sink add TYPE`."""

from functools import partial

import click

from hub import plugins
from hub.cli.output import emit, json_option
from hub.cli.sink_options import ask, build, sink_command
from hub.cli.streams import has_store, wait_for_settings, with_stream
from hub.config import Table, load_config
from hub.daemon.sink_setup import add_sink
from hub.delivery.check import check
from hub.delivery.contract import Feed
from hub.delivery.records import Records
from hub.delivery.registry import GROUP, sink_class
from hub.errors import InvalidInput, MemstreamError
from hub.home import Home
from hub.stream.reader import Stream


class _Types(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return plugins.installed(GROUP)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Types"):
            formatter.write_text(", ".join(self.list_commands(ctx)))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        command = sink_command(
            cmd_name,
            sink_class(cmd_name),
            cmd_name,
            partial(_add, cmd_name),
            click.Option(
                ["--replace"], is_flag=True, help="Replace all the settings of the sink of this name."
            ),
            click.Option(["--no-check"], is_flag=True, help="Save it without trying the target."),
        )
        return json_option(command)


@click.group(cls=_Types, subcommand_metavar="TYPE [SETTINGS]...")
def add() -> None:
    """Add a sink: ask for what it needs, check the target, and save it.

    Secrets go to the home's `env` file. `memstream sink add TYPE --help` lists a type's settings.
    """


def _add(type_name: str, settings: Table, *, name: str, replace: bool, no_check: bool) -> None:
    home, kind = Home(), sink_class(type_name)
    if not has_store(home):
        raise InvalidInput(
            "This machine has no store, and so no hub.", f"Use `memstream sink run {type_name}`."
        )
    earlier = load_config(home).sinks.get(name)
    if earlier is not None and not replace:
        raise InvalidInput(
            f"There is a sink named {name} already.", "Choose another --name, or add --replace."
        )
    if earlier and earlier.get("type") != type_name:
        raise InvalidInput(f"The sink {name} has another type.", f"First run `memstream sink remove {name}`.")
    settings = ask(kind, settings)
    sink = build(kind, settings)

    async def job(stream: Stream) -> bool:
        records = await Records.open(stream, name)
        await records.require_type(type_name)
        try:
            checked = not no_check and await check(sink, records)
        except MemstreamError as error:
            raise MemstreamError(
                error.cause,
                f"{error.fix} Nothing was saved. Each setting is also an option, and --no-check skips this check.",
            ) from None
        add_sink(home, name, {"type": type_name, **settings}, sink)
        await wait_for_settings(home)
        return checked

    checked = with_stream(job)
    if isinstance(sink, Feed) and not sink.archive:
        start = f"It gets changes from now on; `memstream replay {name}` sends what is there already."
    else:
        start = "It is being filled now; `memstream sync` waits for that."
    text = f"Saved {name} in {home.config}{', after checking its target' * checked}.\n{start}"
    emit({"sink": name, "type": type_name, "checked": checked}, text)
