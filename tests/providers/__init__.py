"""The rules that a provider's answers are held to."""
