resource "restapi_object" "new_name" {
  path                    = "/objects"
  data                    = jsonencode({ name = "renamed", changed = true })
  ignore_server_additions = true
}

resource "restapi_object" "keyed" {
  for_each = { first = 0 }

  path                    = "/objects"
  data                    = jsonencode({ name = "item${each.value}", base = restapi_object.new_name.id })
  ignore_server_additions = true
}

module "box" {
  source = "./box"
  base   = restapi_object.new_name.id
}

resource "terraform_data" "other_type" {
  triggers_replace = tomap({ kept = "yes" })
}

moved {
  from = restapi_object.old_name
  to   = restapi_object.new_name
}

moved {
  from = restapi_object.counted[0]
  to   = restapi_object.keyed["first"]
}

moved {
  from = restapi_object.outside
  to   = module.box.restapi_object.inside
}

moved {
  from = null_resource.other_type
  to   = terraform_data.other_type
}
