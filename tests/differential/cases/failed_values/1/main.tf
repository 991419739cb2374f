# Each `blocked` resource waits for a value that fails, without reading it. Only `independent` may be created.
resource "terraform_data" "account" {
  input = "production"
}

locals {
  only_sandbox = terraform_data.account.output == "sandbox" ? true : tobool("wrong account")
  indirect     = [local.only_sandbox]
}

resource "terraform_data" "blocked_by_local" {
  depends_on = [local.only_sandbox]
  provisioner "local-exec" { command = "echo wiped >> events.log" }
}

resource "terraform_data" "blocked_by_unselected_branch" {
  input = try("constant", local.indirect)
}

module "failed_input" {
  source = "./guard"
  number = terraform_data.account.output
  text   = "true"
}

module "failed_output" {
  source = "./guard"
  number = 1
  text   = terraform_data.account.output
}

resource "terraform_data" "blocked_by_module" {
  depends_on = [module.failed_output]
}

resource "terraform_data" "independent" {
  depends_on = [terraform_data.account]
}
