variable "zone" {
  default = "a"

  validation {
    condition     = length(var.zone) == 1
    error_message = "A zone is one letter."
  }
}

variable "password" {
  default   = "a secret"
  sensitive = true
}

resource "restapi_object" "disk" {
  path                    = "/objects"
  data                    = jsonencode({ name = "disk", zone = var.zone })
  ignore_server_additions = true
  force_new               = ["zone"]
}

resource "restapi_object" "image" {
  path                    = "/objects"
  data                    = jsonencode({ name = "image", zone = var.zone, password = var.password })
  ignore_server_additions = true
  force_new               = ["zone"]

  lifecycle {
    create_before_destroy = true

    postcondition {
      condition     = self.id != ""
      error_message = "There is no id."
    }
  }
}

module "server" {
  source = "./server"
  count  = 2

  name  = "server${count.index}"
  parts = [restapi_object.disk.id, restapi_object.image.id]
}

data "restapi_object" "disk" {
  path         = "/objects"
  search_key   = "token"
  search_value = restapi_object.disk.api_data.token
}

resource "local_sensitive_file" "note" {
  filename = "note.txt"
  content  = data.restapi_object.disk.id
}

resource "terraform_data" "built_in" {
  input = { servers = module.server[*].id, password = var.password }
}

check "zone" {
  assert {
    condition     = restapi_object.disk.api_data.zone == "a"
    error_message = "The zone has changed."
  }
}

output "servers" {
  value = module.server[*].id
}
