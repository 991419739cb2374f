resource "restapi_object" "forgotten" {
  path                    = "/objects"
  data                    = jsonencode({ name = "forgotten" })
  ignore_server_additions = true
}

resource "restapi_object" "destroyed" {
  path                    = "/objects"
  data                    = jsonencode({ name = "destroyed", after = restapi_object.forgotten.id })
  ignore_server_additions = true
}
