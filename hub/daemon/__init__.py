"""The parts of a running hub, and how other processes ask it how things stand."""
