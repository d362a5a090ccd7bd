"""What can be done with a memory. MCP, the CLI and the web are fronts on this."""
