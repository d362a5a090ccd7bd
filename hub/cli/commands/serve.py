import click

from hub.home import Home


@click.command("serve")
def command() -> None:
    """Serve MCP on standard input and output. This is what a client runs."""
    from hub.mcp.stdio import serve

    serve(Home())
