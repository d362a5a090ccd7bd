import click

from hub.cli.output import emit, json_option
from hub.home import Home


@click.command("ask")
@click.argument("words", metavar="QUESTION", nargs=-1, required=True)
@click.option("--project", help="Only this project's notes and global ones: a folder, git remote or name.")
@json_option
def command(words: tuple[str, ...], project: str | None) -> None:
    """Answer a question from the notes, with the provider under [ask]."""
    from hub.memory.ask import ask
    from hub.memory.service import Memory

    with Memory(Home()) as memory:
        answer = ask(memory, " ".join(words), project=project)
    sources = "".join(f"\n  {path}" for path in answer.sources)
    emit(answer.result(), answer.text + (sources and f"\n\nSources:{sources}"))
