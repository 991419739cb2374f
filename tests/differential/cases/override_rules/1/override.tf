variable "converted" {
  type = any
}

resource "terraform_data" "listed" {
  lifecycle {
    ignore_changes = []
  }
}
