import asyncio
import sys
from dataclasses import asdict

import click

from hub.cli.output import emit, json_option, plural, table
from hub.errors import ConfigError
from hub.home import Home


@click.command("doctor")
@json_option
def command() -> None:
    """Try the store, remote, broker, model, sinks, sources and clients. Exits 1 if one has a fault."""
    from hub.cli.streams import has_store
    from hub.doctor import examine

    home = Home()
    try:
        is_hub_machine = has_store(home)
    except ConfigError:
        is_hub_machine = False  # There is no clone, and the examination names the fault in `env`.
    findings = asyncio.run(examine(home, has_store=is_hub_machine))
    faults = sum(finding.state == "fault" for finding in findings)
    rows: list[tuple[str, str, str]] = []
    for finding in findings:
        rows.append(("FAULT" if finding.state == "fault" else finding.state, finding.part, finding.detail))
        rows += [("", "", finding.fix)] * bool(finding.fix)
    verdict = f"{plural(faults, 'fault')}." if faults else "No faults."
    emit(
        {"ok": not faults, "checks": [asdict(finding) for finding in findings]}, f"{table(rows)}\n\n{verdict}"
    )
    sys.exit(1 if faults else 0)
