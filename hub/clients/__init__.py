"""Connecting MCP clients: their configuration files, and their hooks."""
