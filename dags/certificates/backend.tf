terraform {
  backend "s3" {
    key          = "certificates.tfstate"
    use_lockfile = true
  }
}
