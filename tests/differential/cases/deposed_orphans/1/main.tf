resource "restapi_object" "base" {
  path                    = "/objects"
  data                    = jsonencode({ name = "base" })
  ignore_server_additions = true

  lifecycle {
    create_before_destroy = true
  }
}
