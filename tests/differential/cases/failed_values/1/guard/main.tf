variable "number" {
  type = number
}

variable "text" {}

resource "terraform_data" "guarded" {
  depends_on = [var.number]
}

output "flag" {
  value = tobool(var.text)
}
