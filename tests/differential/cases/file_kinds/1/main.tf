resource "restapi_object" "base" {
  path                    = "/objects"
  data                    = jsonencode({ name = "base", from = "main.tf" })
  ignore_server_additions = true
}

resource "restapi_object" "overridden" {
  path                    = "/objects"
  data                    = jsonencode({ name = "overridden", from = "main.tf" })
  ignore_server_additions = true
  query_string            = "kept=yes"

  lifecycle {
    ignore_changes = [debug]
  }
}

variable "size" {
  type    = string
  default = 1
}

locals {
  label = "main.tf"
}

module "box" {
  source = "./box"
  first  = "main.tf"
  second = "main.tf"
}

data "cloudinit_config" "blocks" {
  gzip          = false
  base64_encode = false

  part {
    content = "one"
  }

  part {
    content = "two"
  }
}

output "label" {
  value = "main.tf"
}
