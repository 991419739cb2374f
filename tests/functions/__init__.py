"""The built-in functions, judged by the real binaries."""
