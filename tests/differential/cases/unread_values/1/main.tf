# These releases do not evaluate a value that nothing reads, so its error does not fail the apply.
resource "terraform_data" "account" {
  input = "production"
}

locals {
  unread = tobool(terraform_data.account.output)
}
