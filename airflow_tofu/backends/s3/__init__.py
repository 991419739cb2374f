"""The S3 backend, with its lock file and its DynamoDB table. Imports botocore."""
