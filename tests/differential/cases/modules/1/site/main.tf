variable "name" {}

variable "racks" {}

variable "account" {}

resource "restapi_object" "site" {
  path                    = "/objects"
  data                    = jsonencode({ name = var.name, account = var.account })
  ignore_server_additions = true
}

module "rack" {
  source = "../rack"
  count  = var.racks

  name   = "${var.name}${count.index}"
  parent = restapi_object.site.id
}

output "racks" {
  value = module.rack[*].slots
}
