variable "zone" {
  default = "a"
}

# Replaced in the same order as the server, because the rule spreads to dependencies.
resource "restapi_object" "image" {
  path                    = "/objects"
  data                    = jsonencode({ name = "image", zone = var.zone })
  ignore_server_additions = true
  force_new               = ["zone"]
}

resource "restapi_object" "server" {
  path                    = "/objects"
  data                    = jsonencode({ name = "server", zone = var.zone, image = restapi_object.image.id })
  ignore_server_additions = true

  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [restapi_object.image.id]
  }
}

resource "restapi_object" "record" {
  path                    = "/objects"
  data                    = jsonencode({ name = "record", server = restapi_object.server.id })
  ignore_server_additions = true
}

resource "restapi_object" "alarm" {
  path                    = "/objects"
  data                    = jsonencode({ name = "alarm", server = restapi_object.server.id })
  ignore_server_additions = true

  lifecycle {
    replace_triggered_by = [restapi_object.server.id]
  }
}
