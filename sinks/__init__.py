"""Built-in sinks. Each imports only `hub.sink`."""
