import click

from hub.cli.connect import instructions, server_entry
from hub.cli.output import emit, json_option, plural
from hub.home import Home
from hub.memory import pack
from hub.memory.service import Memory


@click.command("init")
@click.option(
    "--remote", metavar="URL", help="Keep the memory in this git repository too, over HTTPS or SSH."
)
@click.option("--branch", help="The remote's branch, if not its default one.")
@click.option(
    "--from-pack",
    is_flag=False,
    flag_value=pack.SETTINGS_FILE,
    metavar="[FILE]",
    help="Adopt PACK's repository and targets.",
)
@click.option("--allow-public", is_flag=True, help="Accept a GitHub repository that anyone can read.")
@click.option("--assume-private", is_flag=True, help="Accept one whose visibility cannot be established.")
@json_option
def command(
    remote: str | None, branch: str | None, from_pack: str | None, allow_public: bool, assume_private: bool
) -> None:
    """Create the store or give it a remote, and show how to connect a client."""
    from hub.memory.joining import join

    home, notes = Home(), []
    settings = pack.PackSettings(from_pack) if from_pack else None
    remote = remote or (settings.remote if settings else None)
    if not (home.clone / ".git").exists():
        (home.state / "had-store").unlink(missing_ok=True)
    with Memory(home) as memory:
        if remote:
            token = settings.token if settings else None
            notes += join(
                home,
                remote,
                branch=branch,
                token=token,
                allow_public=allow_public,
                assume_private=assume_private,
            )
        if settings:
            notes += settings.adopt(memory.store)
        memory.committer.fix_starting_points()
        count, url = memory.committer.catalog.count(memory.store.head()), memory.store.remote_url
    where = f"Your memory has {plural(count, 'note')} in {home.clone}" + (f" and at {url}." if url else ".")
    emit(
        {"home": str(home.root), "remote": url, "notes": count, "messages": notes, "mcp": server_entry(home)},
        "\n".join([where, *notes, "", instructions(home) + pack.hint(home)]),
    )
