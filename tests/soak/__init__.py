"""The whole product under load and faults. `make soak` runs it for long, and the tests for a moment."""
