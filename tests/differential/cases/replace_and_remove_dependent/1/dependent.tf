resource "restapi_object" "dependent" {
  path                    = "/objects"
  data                    = jsonencode({ name = "dependent", base = restapi_object.base.id })
  ignore_server_additions = true

  lifecycle {
    create_before_destroy = true
  }
}
