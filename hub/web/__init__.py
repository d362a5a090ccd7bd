"""The HTTP front: MCP, health, metrics and the dashboard."""
