variable "size" {
  default = 1

  validation {
    condition     = var.size > 0
    error_message = "The size must be positive."
  }
}

resource "restapi_object" "seed" {
  path                    = "/objects"
  data                    = jsonencode({ name = "seed", size = var.size })
  ignore_server_additions = true
}

module "checked" {
  source = "./checked"
  size   = restapi_object.seed.api_data.size
  limit  = 5
}
