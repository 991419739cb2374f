resource "restapi_object" "inside" {
  path                    = "/objects"
  data                    = jsonencode({ name = "inside" })
  ignore_server_additions = true
}
