"""Numbers, sets, conversion and the codecs."""
