"""The engine, through the command line and as tasks drive it."""
