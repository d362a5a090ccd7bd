import click

from hub.cli.output import emit, json_option
from hub.config import access_token
from hub.home import Home


@click.command("token")
@json_option
def command() -> None:
    """Print the bearer token for HTTP."""
    token = access_token(Home())
    emit({"token": token}, token)
