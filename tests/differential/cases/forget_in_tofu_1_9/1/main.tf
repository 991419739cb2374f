resource "restapi_object" "forgotten" {
  path                    = "/objects"
  data                    = jsonencode({ name = "forgotten" })
  ignore_server_additions = true
}
