variable "sites" {
  type    = map(number)
  default = { east = 2, "we.st" = 1 }
}

resource "restapi_object" "account" {
  path                    = "/objects"
  data                    = jsonencode({ name = "account" })
  ignore_server_additions = true
}

module "site" {
  source   = "./site"
  for_each = var.sites

  name    = each.key
  racks   = each.value
  account = restapi_object.account.id
}

resource "restapi_object" "summary" {
  path                    = "/objects"
  data                    = jsonencode({ name = "summary", racks = flatten(values(module.site)[*].racks) })
  ignore_server_additions = true
}

resource "restapi_object" "east_only" {
  path                    = "/objects"
  data                    = jsonencode({ name = "east_only", first = module.site["east"].racks[0] })
  ignore_server_additions = true
}

output "sites" {
  value = module.site
}
