# Only OpenTofu records the forgotten resource as a dependency.
resource "terraform_data" "user" {
  depends_on = [module.legacy]
}
