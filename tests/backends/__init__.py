"""The backends, judged by real tofu, with MinIO for S3 and moto for DynamoDB, KMS and STS."""
