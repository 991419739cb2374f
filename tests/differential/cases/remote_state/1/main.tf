resource "restapi_object" "network" {
  path                    = "/objects"
  data                    = jsonencode({ name = "network" })
  ignore_server_additions = true
}

output "network" {
  value = { id = restapi_object.network.id, zones = toset(["b", "a"]), size = 1.5 }
}

output "password" {
  value     = "remote"
  sensitive = true
}
