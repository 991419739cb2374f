variable "generation" {
  default = 1
}

resource "restapi_object" "seed" {
  path                    = "/objects"
  data                    = jsonencode({ name = "seed", generation = var.generation })
  ignore_server_additions = true
}

locals {
  token = restapi_object.seed.api_data.token
}

resource "restapi_object" "attribute" {
  path                    = "/objects"
  data                    = jsonencode({ name = "attribute", token = local.token })
  ignore_server_additions = true

  lifecycle {
    ignore_changes = [data]
  }
}

resource "restapi_object" "everything" {
  path                    = "/objects"
  data                    = jsonencode({ name = "everything", token = local.token })
  ignore_server_additions = true

  lifecycle {
    ignore_changes = all
  }
}

resource "terraform_data" "nested" {
  input = { kept = local.token, changed = local.token, list = [local.token, local.token] }

  lifecycle {
    ignore_changes = [input.kept, input.list[0]]
  }
}

resource "null_resource" "map_keys" {
  triggers = merge({ kept = local.token, changed = local.token }, var.generation == 1 ? { dropped = "x" } : { added = "y" })

  lifecycle {
    ignore_changes = [triggers["kept"], triggers["dropped"], triggers["added"]]
  }
}
