module "legacy" {
  source = "./legacy"
}
