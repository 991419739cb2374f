"""Timings beside `tofu` and `terraform`. They have their own command, and no test depends on them."""
