# Each branch is wrong in a way that shows only at apply time. The healthy one must still finish.
resource "terraform_data" "late" {
  input = { mode = "not-a-mode", url = "not a url", list = [], text = "x" }
}

resource "local_file" "invalid_argument" {
  filename        = "never.txt"
  content         = "never"
  file_permission = terraform_data.late.output.mode
}

data "cloudinit_config" "invalid_data" {
  gzip          = terraform_data.late.output.text == "x"
  base64_encode = terraform_data.late.output.text != "x"

  part {
    content = "never"
  }
}

resource "restapi_object" "bad_expression" {
  path                    = "/objects"
  data                    = jsonencode({ name = "bad_expression", value = tonumber(terraform_data.late.output.text) })
  ignore_server_additions = true
}

locals {
  bad_local = jsondecode(terraform_data.late.output.url)
}

resource "restapi_object" "after_bad_local" {
  path                    = "/objects"
  data                    = jsonencode({ name = "after_bad_local", value = local.bad_local })
  ignore_server_additions = true
}

resource "restapi_object" "healthy" {
  path                    = "/objects"
  data                    = jsonencode({ name = "healthy", value = terraform_data.late.output.text })
  ignore_server_additions = true
}

output "healthy" {
  value = restapi_object.healthy.id
}
