resource "restapi_object" "base" {
  path                    = "/objects"
  data                    = jsonencode({ name = "base" })
  ignore_server_additions = true
}

resource "restapi_object" "forgotten" {
  count = 2

  path                    = "/objects"
  data                    = jsonencode({ name = "forgotten${count.index}", base = restapi_object.base.id })
  ignore_server_additions = true
}

resource "restapi_object" "destroyed" {
  path                    = "/objects"
  data                    = jsonencode({ name = "destroyed", after = restapi_object.forgotten[0].id })
  ignore_server_additions = true
}

module "forgotten" {
  source = "./box"
}
