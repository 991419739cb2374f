variable "limit" {}

variable "size" {
  type = number

  validation {
    condition     = var.size <= var.limit
    error_message = "The size ${var.size} is over the limit."
  }
}

resource "restapi_object" "user" {
  path                    = "/objects"
  data                    = jsonencode({ name = "user", size = var.size })
  ignore_server_additions = true
}

resource "restapi_object" "bystander" {
  path                    = "/objects"
  data                    = jsonencode({ name = "bystander", limit = var.limit })
  ignore_server_additions = true
}
