variable "token" {
  type      = string
  ephemeral = true
}

output "value" {
  value     = "v1.${var.token}"
  ephemeral = true
}
