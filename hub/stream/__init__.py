"""Events on JetStream: the model, the layout, the relay and the embedded server."""
