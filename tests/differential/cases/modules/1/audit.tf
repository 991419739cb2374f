module "audit" {
  source     = "./rack"
  depends_on = [module.site]

  name = "audit"
}
