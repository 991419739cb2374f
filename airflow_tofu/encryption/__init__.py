"""OpenTofu's state and plan encryption. Loads `cryptography` and boto3 only when a key is needed."""
