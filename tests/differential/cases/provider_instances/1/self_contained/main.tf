terraform {
  required_providers {
    api = { source = "hashicorp/restapi" }
  }
}

variable "token" {}

provider "api" {
  bearer_token = "own:${var.token}"
}

resource "restapi_object" "own" {
  provider = api

  path                    = "/objects"
  data                    = jsonencode({ name = "own" })
  ignore_server_additions = true
}
