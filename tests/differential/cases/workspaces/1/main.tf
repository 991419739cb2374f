resource "restapi_object" "base" {
  path                    = "/objects"
  data                    = jsonencode({ name = terraform.workspace })
  ignore_server_additions = true
}

resource "restapi_object" "named" {
  path = "/objects"
  data = jsonencode({
    name  = "in_${terraform.workspace}"
    label = "${tofu.workspace}/${restapi_object.base.id}"
  })
  ignore_server_additions = true
}

output "named" {
  value = restapi_object.named.id
}
