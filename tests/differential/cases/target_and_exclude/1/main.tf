variable "size" {
  default = 1
}

resource "restapi_object" "base" {
  path                    = "/objects"
  data                    = jsonencode({ name = "base", size = var.size })
  ignore_server_additions = true
}

resource "restapi_object" "middle" {
  count = 2

  path                    = "/objects"
  data                    = jsonencode({ name = "middle${count.index}", base = restapi_object.base.api_data.token })
  ignore_server_additions = true
}

resource "restapi_object" "top" {
  path                    = "/objects"
  data                    = jsonencode({ name = "top", middle = restapi_object.middle[*].api_data.token })
  ignore_server_additions = true
}

module "aside" {
  source = "./aside"
  size   = var.size
}

output "base" {
  value = restapi_object.base.api_data.token
}

output "top" {
  value = restapi_object.top.api_data.token
}

output "aside" {
  value = module.aside.token
}

# Never a target, but validated whenever `base` is one.
module "validated" {
  source = "./validated"
  token  = restapi_object.base.api_data.token
}
