variable "base" {}

resource "restapi_object" "inside" {
  path                    = "/objects"
  data                    = jsonencode({ name = "inside", base = var.base })
  ignore_server_additions = true
}
