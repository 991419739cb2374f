"""Kills, lost locks and a failing backend. Effects are counted on the server, not in our own records."""
