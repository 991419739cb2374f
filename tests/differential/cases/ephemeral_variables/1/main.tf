variable "generation" {
  default = 1
}

variable "token" {
  type      = string
  ephemeral = true
  default   = "not given"
}

variable "suffix" {
  type      = string
  ephemeral = true
  default   = "default"
}

module "header" {
  source = "./header"
  token  = var.token
}

provider "restapi" {
  bearer_token = "${module.header.value}/${var.suffix}"
}

resource "restapi_object" "private" {
  path                    = "/objects"
  data                    = jsonencode({ name = "private", generation = var.generation })
  ignore_server_additions = true

  provisioner "local-exec" {
    command     = "echo $TOKEN $APPLYING | tee provisioned.log"
    environment = { TOKEN = var.token, APPLYING = terraform.applying }
  }
}

output "masked" {
  value = ephemeralasnull({ token = var.token, id = restapi_object.private.id }).id
}
