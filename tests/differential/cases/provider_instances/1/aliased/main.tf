terraform {
  required_providers {
    restapi = { source = "hashicorp/restapi", configuration_aliases = [restapi.other] }
  }
}

resource "restapi_object" "other" {
  provider = restapi.other

  path                    = "/objects"
  data                    = jsonencode({ name = "other" })
  ignore_server_additions = true
}

module "nested" {
  source = "../leaf"
  name   = "nested"
}
