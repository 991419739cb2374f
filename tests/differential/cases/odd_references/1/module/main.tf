variable "input" {}

resource "null_resource" "passed" {
  triggers = { input = var.input }
}

output "id" {
  value = null_resource.passed.id
}
