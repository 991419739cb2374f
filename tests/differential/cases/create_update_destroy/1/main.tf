variable "size" {
  default = 1
}

resource "restapi_object" "network" {
  path                    = "/objects"
  data                    = jsonencode({ name = "network", size = var.size })
  ignore_server_additions = true
}

resource "restapi_object" "left" {
  path = "/objects"
  data = jsonencode({
    name    = "left"
    network = restapi_object.network.id
    seen    = restapi_object.network.api_data.token
  })
  ignore_server_additions = true
}

resource "restapi_object" "right" {
  path                    = "/objects"
  data                    = jsonencode({ name = "right", network = local.network })
  ignore_server_additions = true
}

resource "restapi_object" "top" {
  path                    = "/objects"
  data                    = jsonencode({ name = "top" })
  ignore_server_additions = true

  depends_on = [restapi_object.left, restapi_object.right]
}

locals {
  network = upper(restapi_object.network.id)
}

output "network" {
  value = { id = restapi_object.network.id, revision = tonumber(restapi_object.network.api_data.revision) }
}
