resource "restapi_object" "extra" {
  path                    = "/objects"
  data                    = jsonencode({ name = "extra", top = restapi_object.top.id })
  ignore_server_additions = true
}

output "extra" {
  value = restapi_object.extra.id
}
