"""Providers: finding and starting plugins, calling them over protocols 5 and 6, and the built-in provider."""
