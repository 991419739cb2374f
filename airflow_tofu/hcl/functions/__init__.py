"""The language's built-in functions, reached through `library`. They read files, and may run the planning binary."""
