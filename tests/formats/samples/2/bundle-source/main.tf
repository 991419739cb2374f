variable "token" { sensitive = true }
variable "password" {
  sensitive = true
  default   = "sample"
}
provider "restapi" { bearer_token = var.token }
data "archive_file" "code" {
  type        = "zip"
  source_file = "note.txt"
  output_path = "code.zip"
}
resource "terraform_data" "deploy" {
  input = [file("note.txt"), data.archive_file.code.output_path]
  provisioner "local-exec" {
    command     = "test -f kubeconfig"
    environment = { PASSWORD = var.password }
  }
}
