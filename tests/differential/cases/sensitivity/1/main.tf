variable "password" {
  default   = "first-secret"
  sensitive = true
}


resource "restapi_object" "seed" {
  path                    = "/objects"
  data                    = jsonencode({ name = "seed" })
  ignore_server_additions = true
}

resource "restapi_object" "from_variable" {
  path = "/objects"
  data = jsonencode({
    name     = "from_variable"
    password = var.password
    seed     = restapi_object.seed.id
  })
  ignore_server_additions = true
}

resource "terraform_data" "nested" {
  input = {
    open   = restapi_object.seed.id
    closed = "${restapi_object.seed.id}:${var.password}"
    list   = ["open", sensitive(restapi_object.seed.id)]
    map    = tomap({ "a key" = var.password, other = "open" })
    set    = toset(["open", var.password])
    freed  = nonsensitive(length(var.password))
  }
}

resource "local_sensitive_file" "from_schema" {
  filename = "secret.txt"
  content  = restapi_object.seed.api_data.token
}

resource "terraform_data" "copied" {
  input = [local_sensitive_file.from_schema.content, local_sensitive_file.from_schema.filename, module.vault.sealed, module.vault.echo]
}

module "vault" {
  source = "./vault"
  secret = restapi_object.seed.id
  plain  = { marked = var.password, open = restapi_object.seed.id }
}

data "cloudinit_config" "in_a_block" {
  gzip          = false
  base64_encode = false

  part {
    content = sensitive(restapi_object.seed.id)
  }
}

output "secret" {
  value     = restapi_object.from_variable.data
  sensitive = true
}

output "is_sensitive" {
  value = [issensitive(restapi_object.from_variable.data), issensitive(terraform_data.nested.input.open)]
}
