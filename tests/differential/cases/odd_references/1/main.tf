# `null` is a keyword everywhere but here.
provider "null" {
  alias = "b"
}

resource "null_resource" "default" {
  provider = null
}

resource "null_resource" "aliased" {
  provider = null.b
}

module "one" {
  source    = "./module"
  count     = 1
  providers = { null = null.b }
  input     = terraform_data.before.id
}

# An output that the module lacks is no dependency, so this is no cycle.
resource "terraform_data" "before" {
  input = try(module.one[0].absent, "fallback")
}
