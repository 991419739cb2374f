terraform {
  required_providers {
    restapi = { source = "hashicorp/restapi" }
  }
}

variable "name" {}

resource "restapi_object" "leaf" {
  path                    = "/objects"
  data                    = jsonencode({ name = var.name })
  ignore_server_additions = true
}
