"""What users have stored must open in every later release. Never change a sample: add one for a new version."""
