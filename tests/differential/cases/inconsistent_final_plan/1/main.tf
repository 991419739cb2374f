variable "zone" {
  default = "a"
}

resource "restapi_object" "seed" {
  path                    = "/objects"
  data                    = jsonencode({ name = "seed", zone = var.zone })
  ignore_server_additions = true
}

# With `data` unknown the provider plans an update, and only at apply time asks for a replacement.
resource "restapi_object" "fickle" {
  path                    = "/objects"
  data                    = jsonencode({ name = "fickle", zone = restapi_object.seed.api_data.zone })
  ignore_server_additions = true
  force_new               = ["zone"]
}

resource "restapi_object" "after" {
  path                    = "/objects"
  data                    = jsonencode({ name = "after", fickle = restapi_object.fickle.api_data.token })
  ignore_server_additions = true
}
