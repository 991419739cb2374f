"""OpenTofu's type and value system: types, schemas, unknowns, marks, conversion and codecs. No I/O."""
