variable "generation" {
  default = 1
}

resource "restapi_object" "seed" {
  path                    = "/objects"
  data                    = jsonencode({ name = "seed", generation = var.generation })
  ignore_server_additions = true
}

# Planned as an update, since the token is unknown. Its length turns out the same.
resource "terraform_data" "same" {
  triggers_replace = "fixed"
  input            = length(restapi_object.seed.api_data.token)
}

resource "restapi_object" "same" {
  path                    = "/objects"
  data                    = jsonencode({ name = "same", length = length(restapi_object.seed.api_data.token) })
  ignore_server_additions = true
}

resource "restapi_object" "after" {
  path = "/objects"
  data = jsonencode({
    name     = "after"
    same     = restapi_object.same.api_data.token
    built_in = terraform_data.same.output
  })
  ignore_server_additions = true
}

# Planned as a replacement, which goes ahead although the trigger turns out the same.
resource "terraform_data" "replaced" {
  triggers_replace = length(restapi_object.seed.api_data.token)
}
