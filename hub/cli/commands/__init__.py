"""One module per command, each with a click object named `command`. Only the one that runs is imported."""
