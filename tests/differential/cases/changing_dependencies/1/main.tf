resource "restapi_object" "a" {
  path                    = "/objects"
  data                    = jsonencode({ name = "a" })
  ignore_server_additions = true
}

resource "restapi_object" "b" {
  path                    = "/objects"
  data                    = jsonencode({ name = "b", after = restapi_object.a.id })
  ignore_server_additions = true
}

resource "restapi_object" "c" {
  path                    = "/objects"
  data                    = jsonencode({ name = "c", after = restapi_object.b.id })
  ignore_server_additions = true
}

resource "restapi_object" "d" {
  path                    = "/objects"
  data                    = jsonencode({ name = "d", after = restapi_object.c.id })
  ignore_server_additions = true
}
