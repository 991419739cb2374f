resource "restapi_object" "overridden" {
  data = jsonencode({ name = "overridden", base = restapi_object.base.id, size = var.size })

  lifecycle {
    create_before_destroy = true
  }
}

variable "size" {
  type = number
}

locals {
  label = "a_override.tf ${restapi_object.base.id}"
}

module "box" {
  second = restapi_object.base.id
}

data "cloudinit_config" "blocks" {
  part {
    content = "only ${restapi_object.base.id}"
  }
}

output "label" {
  value = "a_override.tf"
}
