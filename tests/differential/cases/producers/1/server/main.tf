variable "name" {}

variable "parts" {}

resource "restapi_object" "server" {
  path                    = "/objects"
  data                    = jsonencode({ name = var.name, parts = var.parts })
  ignore_server_additions = true
}

output "id" {
  value = restapi_object.server.id
}

# Nothing reads it, so only Terraform 1.10 and later check its condition.
output "unread" {
  value = var.name

  precondition {
    condition     = restapi_object.server.id != ""
    error_message = "There is no id."
  }
}

# Under Terraform it also waits for the server in the module's other instance.
resource "terraform_data" "after_server" {
  input = restapi_object.server.id
}
