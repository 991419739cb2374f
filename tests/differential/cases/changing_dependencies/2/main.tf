# No object changes, but the dependencies in state do.
resource "restapi_object" "a" {
  path                    = "/objects"
  data                    = jsonencode({ name = "a" })
  ignore_server_additions = true
}

resource "restapi_object" "b" {
  path                    = "/objects"
  data                    = jsonencode({ name = "b", after = "a-1" })
  ignore_server_additions = true
}

resource "restapi_object" "c" {
  path                    = "/objects"
  data                    = jsonencode({ name = "c", after = "b-1" })
  ignore_server_additions = true

  depends_on = [restapi_object.a]
}

resource "restapi_object" "d" {
  path                    = "/objects"
  data                    = jsonencode({ name = "d", after = restapi_object.c.id })
  ignore_server_additions = true
}
