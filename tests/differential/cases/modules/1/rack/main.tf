variable "name" {}

variable "parent" {
  type    = string
  default = "none"
}

resource "restapi_object" "slot" {
  for_each = toset(["x", "y"])

  path                    = "/objects"
  data                    = jsonencode({ name = "${var.name}_${each.key}", parent = var.parent })
  ignore_server_additions = true
}

output "slots" {
  value = [for slot in restapi_object.slot : slot.id]
}
