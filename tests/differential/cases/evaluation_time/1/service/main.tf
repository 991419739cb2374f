variable "from_for_each" {}
variable "from_argument" {}
variable "upgrade_id" {}

resource "terraform_data" "report" {
  input = var.upgrade_id
  provisioner "local-exec" { command = "echo ${var.from_for_each} ${var.from_argument} > service.log" }
}

output "was_installed" {
  value = fileexists("installed")
}
