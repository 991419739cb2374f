"""AWS clients set up as OpenTofu sets up its own, for the S3 backend and the KMS key provider. Imports botocore."""
