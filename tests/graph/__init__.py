"""The execution graph and its manifest."""
