resource "restapi_object" "old_name" {
  path                    = "/objects"
  data                    = jsonencode({ name = "renamed" })
  ignore_server_additions = true
}

resource "restapi_object" "forgotten" {
  path                    = "/objects"
  data                    = jsonencode({ name = "forgotten" })
  ignore_server_additions = true
}
