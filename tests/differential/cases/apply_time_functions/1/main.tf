terraform {
  required_providers {
    time      = { source = "hashicorp/time" }
    local     = { source = "hashicorp/local" }
    terraform = { source = "terraform.io/builtin/terraform" }
  }
}

locals {
  # Each must have one value, wherever it is used.
  id  = uuid()
  now = timestamp()
}

resource "restapi_object" "first" {
  path                    = "/objects"
  data                    = jsonencode({ name = "first", id_seen = local.id, now = local.now })
  ignore_server_additions = true
}

resource "restapi_object" "second" {
  path = "/objects"
  data = jsonencode({
    name    = "second"
    id_seen = local.id
    now     = local.now
    own     = uuid()
    first   = restapi_object.first.id
  })
  ignore_server_additions = true
}

resource "local_file" "made" {
  filename = "made/during.txt"
  content  = restapi_object.first.id
}

output "id" {
  value = local.id
}

output "plan_came_first" {
  value = timecmp(plantimestamp(), local.now) <= 0
}

output "read_back" {
  value = file(local_file.made.id == "" ? "" : local_file.made.filename)
}

output "from_providers" {
  value = [
    provider::time::duration_parse("${restapi_object.first.api_data.revision}h30m").minutes,
    provider::local::direxists(local_file.made.id == "" ? "" : "made"),
    provider::terraform::encode_tfvars(jsondecode(restapi_object.first.api_response)),
  ]
}
