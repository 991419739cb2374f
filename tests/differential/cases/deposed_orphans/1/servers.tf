resource "restapi_object" "destroyed" {
  path                    = "/objects"
  data                    = jsonencode({ name = "destroyed", base = restapi_object.base.id })
  ignore_server_additions = true

  lifecycle {
    create_before_destroy = true
  }
}

resource "restapi_object" "forgotten" {
  path                    = "/objects"
  data                    = jsonencode({ name = "forgotten", base = restapi_object.base.id })
  ignore_server_additions = true

  lifecycle {
    create_before_destroy = true
  }
}
