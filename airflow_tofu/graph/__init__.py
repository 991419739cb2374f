"""The execution graph, derived from a plan and its configuration, and the manifest of its tasks. No I/O."""
