import click

from hub.cli.output import emit, json_option, plural
from hub.home import Home


@click.command("repair")
@json_option
def command() -> None:
    """Mend unpushed commits that the remote refuses, and push.

    They become one commit with the notes as they are now, credentials masked, so that a secret in an
    earlier version is gone. This also dismisses the notice of a force-push.
    """
    from hub.memory.replica import Replica

    replica = Replica(Home())
    replica.remote()
    count, masked = replica.repair()
    replica.sync(fetch=False, push=True)
    lines = [
        f"Replaced {plural(count, 'unpushed commit')} by one, and pushed it."
        if count
        else "Nothing was unpushed."
    ]
    emit(
        {"replaced": count, "masked": masked},
        "\n".join([*lines, *(f"Masked a credential in {path}." for path in masked)]),
    )
