# A move and nothing else for the module; the rest is destroyed.
module "crate" {
  source = "./box"
  count  = 1
  base   = "renamed-1"
}

moved {
  from = module.box
  to   = module.crate[0]
}
