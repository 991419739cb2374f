variable "first" {}

variable "second" {}

output "both" {
  value = [var.first, var.second]
}
