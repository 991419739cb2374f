variable "bucket" {}

locals {
  s3 = {
    bucket                      = var.bucket
    key                         = "terraform.tfstate"
    region                      = "us-east-1"
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
  }
}

resource "terraform_data" "late" {
  input = { workspace = "network", path = "other.json" }
}

data "terraform_remote_state" "at_plan_time" {
  backend   = "s3"
  workspace = "network"
  config    = local.s3
}

data "terraform_remote_state" "deferred" {
  backend   = "s3"
  workspace = terraform_data.late.output.workspace
  config    = local.s3
  defaults  = { network = "overridden", missing = "default" }
}

data "terraform_remote_state" "local" {
  backend = "local"
  config  = { path = terraform_data.late.output.path }
}

resource "restapi_object" "server" {
  path = "/objects"
  data = jsonencode({
    name     = "server"
    early    = data.terraform_remote_state.at_plan_time.outputs.network
    deferred = data.terraform_remote_state.deferred.outputs
    local    = data.terraform_remote_state.local.outputs.ports
  })
  ignore_server_additions = true
}
