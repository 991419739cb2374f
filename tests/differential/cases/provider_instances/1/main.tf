variable "tenants" {
  default = ["a", "b"]
}

variable "active" {
  default = ["a", "b"]
}

resource "restapi_object" "login" {
  path                    = "/objects"
  data                    = jsonencode({ name = "login" })
  ignore_server_additions = true
}

provider "restapi" {}

provider "restapi" {
  alias        = "admin"
  bearer_token = "admin"
}

provider "restapi" {
  alias        = "tenant"
  for_each     = toset(var.tenants)
  bearer_token = "${each.key}:${restapi_object.login.id}"
}

resource "restapi_object" "home" {
  for_each = toset(var.active)
  provider = restapi.tenant[each.key]

  path                    = "/objects"
  data                    = jsonencode({ name = "home_${each.key}" })
  ignore_server_additions = true
}

module "inherits" {
  source = "./leaf"
  name   = "inherits"
}

module "each" {
  source    = "./leaf"
  for_each  = toset(var.active)
  providers = { restapi = restapi.tenant[each.key] }
  name      = "each_${each.key}"
}

module "aliased" {
  source    = "./aliased"
  providers = { restapi = restapi.tenant["a"], restapi.other = restapi.admin }
}

module "self_contained" {
  source = "./self_contained"
  token  = restapi_object.login.api_data.token
}
