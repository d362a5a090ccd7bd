import click

from hub.cli.filters import project_option
from hub.cli.output import emit, json_option
from hub.home import Home
from hub.memory import project
from hub.memory.context import BUDGET, context_pack
from hub.memory.service import Memory


@click.command("context")
@click.argument("words", metavar="[TASK]", nargs=-1)
@click.option("--file", "files", multiple=True, help="A file that the task touches. May be repeated.")
@click.option("--budget", default=BUDGET, show_default=True, help="The most bytes to print.")
@project_option
@click.option("--no-private", is_flag=True, help="Leave private notes out.")
@json_option
def command(
    words: tuple[str, ...], files: tuple[str, ...], budget: int, given: str | None, no_private: bool
) -> None:
    """Print what an agent should know before a task."""
    with Memory(Home()) as memory:
        memory.absorb()
        place = project.here(memory) if given is None else given
        pack = context_pack(
            memory, task=" ".join(words), files=files, project=place, budget=budget, private=not no_private
        )
        name = project.resolve(memory, place) or project.GLOBAL
    data = {"context": pack.text, "project": name, "paths": pack.paths, "omitted": pack.omitted}
    emit(data, pack.text or "Nothing to say yet. Add to it with `memstream remember`.")
