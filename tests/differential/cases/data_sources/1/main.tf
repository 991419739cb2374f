variable "size" {
  default = 1
}

resource "restapi_object" "source" {
  path                    = "/objects"
  data                    = jsonencode({ name = "source", size = var.size })
  ignore_server_additions = true
}

resource "restapi_object" "gate" {
  path                    = "/objects"
  data                    = jsonencode({ name = "gate", size = var.size })
  ignore_server_additions = true
}

# Deferred because an argument is unknown.
data "restapi_object" "by_value" {
  path         = "/objects"
  search_key   = "token"
  search_value = restapi_object.source.api_data.token
}

# Deferred because of `depends_on`.
data "restapi_object" "by_order" {
  path         = "/objects"
  search_key   = "name"
  search_value = "gate"

  depends_on = [restapi_object.gate]
}

resource "restapi_object" "consumer" {
  path = "/objects"
  data = jsonencode({
    name   = "consumer"
    source = data.restapi_object.by_value.api_data.token
    gate   = data.restapi_object.by_order.api_data.size
  })
  ignore_server_additions = true
}
