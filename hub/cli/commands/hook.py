import click

from hub.clients import guard


@click.command("hook", context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="start|prompt|tool|stop", nargs=-1, type=click.UNPROCESSED)
def command(arguments: tuple[str, ...]) -> None:
    """What a client's hooks run, with JSON on standard input. It always exits 0.

    Install them with `memstream setup CLIENT --hooks --write`.
    """
    guard.run(list(arguments))
