"""Real `tofu apply` against ours, on the cases in cases/ and on random configurations."""
