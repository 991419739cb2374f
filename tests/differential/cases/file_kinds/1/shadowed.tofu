resource "restapi_object" "shadowed" {
  path                    = "/objects"
  data                    = jsonencode({ name = "shadowed", from = "shadowed.tofu", base = restapi_object.base.id })
  ignore_server_additions = true
}
