resource "restapi_object" "note" {
  path                    = "/objects"
  data                    = jsonencode({ name = "note", text = "note" })
  ignore_server_additions = true
}
