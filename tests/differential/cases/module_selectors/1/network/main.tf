resource "terraform_data" "vpc" {
  input = "main"
}

output "vpc" {
  value = { name = terraform_data.vpc.output }
}
