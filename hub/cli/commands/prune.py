import click

from hub.cli.notes import author
from hub.cli.output import emit, json_option, plural, printable, table
from hub.home import Home
from hub.memory.service import Memory
from hub.notes.note import today


@click.command("prune")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Only list them.")
@json_option
def command(yes: bool, dry_run: bool) -> None:
    """Delete the notes whose `ttl` has passed, after asking. They stay in history."""
    with Memory(Home()) as memory:
        memory.absorb()
        expired = [note for note in memory.notes() if note.expires and note.expires.isoformat() < today()]
        deleted = []
        if expired:
            click.echo(
                printable(table((note.path, f"expired on {note.expires}") for note in expired)), err=True
            )
        if expired and not dry_run:
            if not yes:
                click.confirm(f"Delete {plural(len(expired), 'note')}?", abort=True, err=True)
            with memory.transaction() as transaction:
                # One that was renewed while the question stood is kept.
                deleted = [
                    transaction.remove(note.path).path
                    for note in expired
                    if transaction.read(note.path) == note
                ]
                transaction.commit(f"Prune {plural(len(deleted), 'expired note')}", author())
    emit(
        {"expired": [note.path for note in expired], "deleted": deleted},
        f"Deleted {plural(len(deleted), 'note')}.",
    )
