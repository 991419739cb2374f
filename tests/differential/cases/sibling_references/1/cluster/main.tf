variable "name" {}

resource "terraform_data" "node" {
  count = 2
  provisioner "local-exec" {
    command = "sleep 0.${count.index * 5}; echo ${count.index}-${length(terraform_data.node[1].id)} >> ${var.name}.log"
  }
}
