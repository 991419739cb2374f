resource "restapi_object" "old_name" {
  path                    = "/objects"
  data                    = jsonencode({ name = "renamed" })
  ignore_server_additions = true
}

resource "restapi_object" "counted" {
  count = 2

  path                    = "/objects"
  data                    = jsonencode({ name = "item${count.index}", base = restapi_object.old_name.id })
  ignore_server_additions = true
}

resource "restapi_object" "outside" {
  path                    = "/objects"
  data                    = jsonencode({ name = "inside", base = restapi_object.old_name.id })
  ignore_server_additions = true
}

resource "null_resource" "other_type" {
  triggers = { kept = "yes" }
}
