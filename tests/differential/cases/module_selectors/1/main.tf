# Neither program takes `vpc` for an output in these references, nor `east` for a key.
module "single" {
  source = "./network"
}

module "keyed" {
  source   = "./network"
  for_each = toset(["east"])
}

resource "terraform_data" "output_as_index" {
  depends_on = [module.single]
  input      = module.single["vpc"].name
}

resource "terraform_data" "key_as_attribute" {
  depends_on = [module.keyed]
  input      = [module.keyed.east.vpc.name, module.keyed.east["vpc"], module.keyed.east, try(module.keyed.east.absent, 1)]
}
