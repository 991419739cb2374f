"""The local backend: a state file, locked as OpenTofu locks it."""
