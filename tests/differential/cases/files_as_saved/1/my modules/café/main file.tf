variable "name" {}

resource "terraform_data" "naïve" {
  input = templatefile("${path.module}/modèle.tftpl", { name = var.name })
}

output "text" {
  value = [terraform_data.naïve.output, path.module]
}
