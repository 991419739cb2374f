resource "restapi_object" "shadowed" {
  path                    = "/objects"
  data                    = jsonencode({ name = "shadowed", from = "shadowed.tf" })
  ignore_server_additions = true
}
