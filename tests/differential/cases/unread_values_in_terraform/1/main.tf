# Terraform evaluates every value, so the apply fails although both resources are created.
resource "terraform_data" "account" {
  input = "production"
}

locals {
  unread = tobool(terraform_data.account.output)
}

resource "terraform_data" "later" {
  depends_on = [terraform_data.account]
}
