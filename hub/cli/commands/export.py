import sys
from pathlib import Path

import click

from hub.cli.output import emit, json_option, plural, wants_json
from hub.errors import InvalidInput
from hub.home import Home


@click.command("export")
@click.argument("form", type=click.Choice(["markdown", "pathmark"]))
@click.argument("target", type=click.Path(path_type=Path, allow_dash=True))
@click.option("--private", is_flag=True, help="Include notes with `sync: false`.")
@json_option
def command(form: str, target: Path, private: bool) -> None:
    """Write the notes to a new folder of markdown, or to a new Pathmark JSONL file (- is standard output)."""
    from hub.importer import export
    from hub.memory.service import Memory

    to_output = str(target) == "-"
    if to_output and (form != "pathmark" or wants_json()):
        raise click.UsageError("Only `export pathmark`, without --json, can write to standard output.")
    with Memory(Home()) as memory:
        notes, held_back = export.notes_to_export(memory, private=private)
        hint = f"Left out {plural(held_back, 'private note')}; see --private." if held_back else ""
        if to_output:
            sys.stdout.buffer.writelines(map(str.encode, export.pathmark_lines(memory, notes)))
            click.echo(hint, err=True, nl=bool(hint))
            return
        try:
            (export.write_pathmark if form == "pathmark" else export.write_folder)(memory, notes, target)
        except OSError as error:
            raise InvalidInput(
                f"Cannot write {target}: {error.strerror}.", "Choose another place."
            ) from error
    emit(
        {"notes": len(notes), "private_left_out": held_back, "path": str(target.absolute())},
        f"Exported {plural(len(notes), 'note')} to {target}. {hint}".strip(),
    )
