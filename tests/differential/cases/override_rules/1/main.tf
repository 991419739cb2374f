variable "converted" {
  type    = list(string)
  default = [1, 2]
}

variable "generation" {
  default = 1
}

resource "terraform_data" "source" {
  input = [var.converted, var.generation]
}

resource "terraform_data" "listed" {
  input            = terraform_data.source.output
  triggers_replace = var.generation

  lifecycle {
    ignore_changes = [triggers_replace]
  }
}
