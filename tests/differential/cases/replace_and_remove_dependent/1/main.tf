variable "zone" {
  default = "a"
}

resource "restapi_object" "base" {
  path                    = "/objects"
  data                    = jsonencode({ name = "base", zone = var.zone })
  ignore_server_additions = true
  force_new               = ["zone"]

  # Without this, tofu itself finds a cycle in the next stage.
  lifecycle {
    create_before_destroy = true
  }
}
