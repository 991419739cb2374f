"""Addresses and the version 4 state file. No I/O."""
