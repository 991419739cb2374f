variable "size" {
  default = 1
}

resource "restapi_object" "base" {
  path                    = "/objects"
  data                    = jsonencode({ name = "base", size = var.size })
  ignore_server_additions = true
}

resource "restapi_object" "flaky" {
  path                    = "/objects"
  data                    = jsonencode({ name = "flaky", size = var.size, base = restapi_object.base.id })
  ignore_server_additions = true
}

resource "restapi_object" "after_flaky" {
  path                    = "/objects"
  data                    = jsonencode({ name = "after_flaky", flaky = restapi_object.flaky.api_data.token })
  ignore_server_additions = true
}

resource "restapi_object" "slow" {
  path                    = "/objects"
  data                    = jsonencode({ name = "slow", size = var.size })
  ignore_server_additions = true
}

resource "restapi_object" "after_slow" {
  path                    = "/objects"
  data                    = jsonencode({ name = "after_slow", slow = restapi_object.slow.api_data.token })
  ignore_server_additions = true
}

output "flaky" {
  value = restapi_object.flaky.api_data.token
}

output "slow" {
  value = restapi_object.after_slow.api_data.token
}
