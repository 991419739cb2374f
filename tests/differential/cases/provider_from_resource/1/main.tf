variable "generation" {
  default = 1
}

resource "restapi_object" "login" {
  path                    = "/objects"
  data                    = jsonencode({ name = "login", generation = var.generation })
  ignore_server_additions = true
}

provider "restapi" {
  alias        = "signed_in"
  bearer_token = restapi_object.login.api_data.token
}

resource "restapi_object" "private" {
  provider = restapi.signed_in

  path                    = "/objects"
  data                    = jsonencode({ name = "private", generation = var.generation })
  ignore_server_additions = true
}

resource "restapi_object" "public" {
  path                    = "/objects"
  data                    = jsonencode({ name = "public", private = restapi_object.private.api_data.token })
  ignore_server_additions = true
}
