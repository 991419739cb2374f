"""Behaviour that depends on the release that made the plan."""
