variable "health" {
  default = "good"
}

resource "restapi_object" "service" {
  path                    = "/objects"
  data                    = jsonencode({ name = "service", health = var.health })
  ignore_server_additions = true
}

check "plain" {
  assert {
    condition     = restapi_object.service.api_data.health == "good"
    error_message = "${restapi_object.service.id} is ${restapi_object.service.api_data.health}."
  }

  assert {
    condition     = restapi_object.service.id != ""
    error_message = "There is no id."
  }
}

check "with_data" {
  data "restapi_object" "probe" {
    path         = "/objects"
    search_key   = "name"
    search_value = "probe"
  }

  assert {
    condition     = data.restapi_object.probe.api_data.health == restapi_object.service.api_data.health
    error_message = "The probe disagrees."
  }
}

module "each" {
  source = "./checked"
  count  = 2
  value  = count.index == 0 ? "good" : restapi_object.service.api_data.health
}
