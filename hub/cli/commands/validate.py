import sys
from dataclasses import asdict

import click

from hub.cli.output import emit, json_option, plural, table
from hub.home import Home
from hub.memory import pack
from hub.memory.service import Memory


@click.command("validate")
@json_option
def command() -> None:
    """Check every note's frontmatter as PACK does. Exits 1 on errors."""
    with Memory(Home()) as memory:
        findings = pack.validate(memory)
    errors = sum(finding.level == "error" for finding in findings)
    listing = table((finding.level, finding.path, finding.message) for finding in findings)
    total = f"{plural(errors, 'error')}, {plural(len(findings) - errors, 'warning')}."
    emit({"valid": not errors, "findings": list(map(asdict, findings))}, f"{listing}\n{total}".strip())
    sys.exit(1 if errors else 0)
