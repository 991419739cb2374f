resource "restapi_object" "single" {
  path                    = "/objects"
  data                    = jsonencode({ name = "single" })
  ignore_server_additions = true
}
