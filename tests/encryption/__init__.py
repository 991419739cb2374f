"""State and plan encryption, judged by real tofu."""
