variable "zone" {
  default = "a"
}

resource "restapi_object" "disk" {
  path                    = "/objects"
  data                    = jsonencode({ name = "disk", zone = var.zone })
  ignore_server_additions = true
  force_new               = ["zone"]
}

resource "restapi_object" "server" {
  path                    = "/objects"
  data                    = jsonencode({ name = "server", disk = restapi_object.disk.id })
  ignore_server_additions = true

  lifecycle {
    replace_triggered_by = [restapi_object.disk.id]
  }
}

resource "restapi_object" "record" {
  path                    = "/objects"
  data                    = jsonencode({ name = "record", server = restapi_object.server.id })
  ignore_server_additions = true
}

resource "terraform_data" "built_in" {
  input            = restapi_object.record.api_data.token
  triggers_replace = [restapi_object.disk.id]
}

resource "null_resource" "protocol_5" {
  triggers = { server = restapi_object.server.id }
}

resource "local_file" "inventory" {
  filename        = "out/inventory.txt"
  file_permission = "0600"
  content         = "${restapi_object.server.id} ${terraform_data.built_in.output}\n"
}
