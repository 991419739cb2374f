resource "restapi_object" "base" {
  path                    = "/objects"
  data                    = jsonencode({ name = "base" })
  ignore_server_additions = true
}

resource "restapi_object" "server" {
  path                    = "/objects"
  data                    = jsonencode({ name = "server", base = restapi_object.base.id })
  ignore_server_additions = true

  lifecycle {
    create_before_destroy = true
  }
}

resource "restapi_object" "record" {
  path                    = "/objects"
  data                    = jsonencode({ name = "record", server = restapi_object.server.id })
  ignore_server_additions = true
}

resource "restapi_object" "plain" {
  path                    = "/objects"
  data                    = jsonencode({ name = "plain" })
  ignore_server_additions = true
}
