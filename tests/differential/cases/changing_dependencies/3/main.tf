# The chain is turned round while a link is removed.
resource "restapi_object" "a" {
  path                    = "/objects"
  data                    = jsonencode({ name = "a", after = restapi_object.d.api_data.token })
  ignore_server_additions = true
}

resource "restapi_object" "b" {
  path                    = "/objects"
  data                    = jsonencode({ name = "b", after = restapi_object.a.api_data.token })
  ignore_server_additions = true
}

resource "restapi_object" "d" {
  path                    = "/objects"
  data                    = jsonencode({ name = "d" })
  ignore_server_additions = true
}
