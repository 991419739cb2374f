variable "size" {}

resource "restapi_object" "aside" {
  path                    = "/objects"
  data                    = jsonencode({ name = "aside", size = var.size })
  ignore_server_additions = true
}

output "token" {
  value = restapi_object.aside.api_data.token
}
