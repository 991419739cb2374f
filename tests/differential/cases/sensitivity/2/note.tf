# Only the sensitivity changes, so the provider is not called.
resource "restapi_object" "note" {
  path                    = "/objects"
  data                    = jsonencode({ name = "note", text = sensitive("note") })
  ignore_server_additions = true
}
