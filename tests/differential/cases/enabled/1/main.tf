variable "on" {
  default = true
}

resource "restapi_object" "base" {
  path                    = "/objects"
  data                    = jsonencode({ name = "base" })
  ignore_server_additions = true
}

resource "restapi_object" "optional" {
  path                    = "/objects"
  data                    = jsonencode({ name = "optional", base = restapi_object.base.id })
  ignore_server_additions = true

  lifecycle {
    enabled = var.on
  }
}

module "optional" {
  source = "./box"
  base   = restapi_object.base.id

  lifecycle {
    enabled = !var.on
  }
}

resource "restapi_object" "user" {
  path = "/objects"
  data = jsonencode({
    name     = "user"
    resource = try(restapi_object.optional.id, "off")
    module   = module.optional == null ? "off" : module.optional.id
  })
  ignore_server_additions = true
}

output "is_null" {
  value = [restapi_object.optional == null, module.optional == null]
}
