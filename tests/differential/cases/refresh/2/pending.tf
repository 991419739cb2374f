resource "restapi_object" "pending" {
  path                    = "/objects"
  data                    = jsonencode({ name = "pending" })
  ignore_server_additions = true
}
