variable "secret" {
  default   = "hidden-word"
  sensitive = true
}

variable "generation" {
  default = 1
}

resource "restapi_object" "base" {
  path                    = "/objects"
  data                    = jsonencode({ name = "base" })
  ignore_server_additions = true
}

resource "restapi_object" "server" {
  for_each = toset(["web"])

  path                    = "/objects"
  data                    = jsonencode({ name = each.key, generation = var.generation, base = restapi_object.base.id })
  ignore_server_additions = true

  provisioner "local-exec" {
    command = "echo created ${self.id} as ${each.key} on ${restapi_object.base.id} >> server.log"
  }

  provisioner "local-exec" {
    command     = "echo \"$GREETING $NUMBER\" >> inside.log"
    working_dir = "work dir"
    environment = { GREETING = "hello ${self.api_data.token}", NUMBER = 1.50 }
    quiet       = true
  }

  provisioner "local-exec" {
    interpreter = ["/bin/sh", "-c", "echo \"interpreted $0\" >> server.log"]
    command     = "not a command"
  }

  provisioner "local-exec" {
    command    = "echo ${var.secret}; exit 3"
    on_failure = continue
  }

  provisioner "local-exec" {
    when    = destroy
    command = "echo destroying ${self.id} as ${each.key} >> server.log"
  }
}

# A reference from a provisioner alone is a dependency too.
resource "terraform_data" "last" {
  provisioner "local-exec" {
    command = "echo after ${restapi_object.server["web"].id} >> server.log"
  }
}
