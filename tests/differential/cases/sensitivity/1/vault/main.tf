variable "secret" {
  sensitive = true
}

variable "plain" {}

resource "terraform_data" "inside" {
  input = { secret = var.secret, plain = var.plain }
}

output "sealed" {
  value     = terraform_data.inside.id
  sensitive = true
}

output "echo" {
  value = var.plain.open
}
