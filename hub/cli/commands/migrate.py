import click

from hub.cli.notes import author
from hub.cli.output import emit, json_option, plural
from hub.home import Home
from hub.memory import pack
from hub.memory.service import Memory


@click.command("migrate")
@click.argument("file", default="MEMORY.md")
@click.option("--dry-run", is_flag=True, help="Only show the notes that it would make.")
@json_option
def command(file: str, dry_run: bool) -> None:
    """Split PACK's single-file memory into a note per `## ` heading."""
    with Memory(Home()) as memory:
        created = pack.migrate(memory, file, dry_run=dry_run, author=author())
    summary = f"{'Would make' if dry_run else 'Made'} {plural(len(created), 'note')}; the original is kept under legacy/."
    emit({"created": created, "dry_run": dry_run}, "\n".join([*created, summary]))
