variable "member_count" {
  default = 3
}

resource "terraform_data" "member" {
  count = var.member_count
  provisioner "local-exec" {
    command = count.index == 0 ? "sleep 0.5; echo leader >> members.log" : "echo follower-${length(terraform_data.member[0].id)} >> members.log"
  }
}

resource "terraform_data" "by_key" {
  for_each = toset(["primary", "replica"])
  provisioner "local-exec" {
    command = each.key == "primary" ? "sleep 0.5; echo primary >> keys.log" : "echo replica-${length(terraform_data.by_key["primary"].id)} >> keys.log"
  }
}

resource "terraform_data" "by_connection" {
  count = 2
  connection {
    host = terraform_data.by_connection[1].id
  }
  provisioner "local-exec" { command = "sleep 0.${count.index * 5}; echo ${count.index} >> connections.log" }
}

# A splat is a cycle if more than one instance changes.
resource "terraform_data" "by_splat" {
  count = 1
  provisioner "local-exec" { command = "echo ${length(join("", terraform_data.by_splat[*].id))} >> splat.log" }
}

module "cluster" {
  source   = "./cluster"
  for_each = toset(["east", "west"])
  name     = each.key
}
