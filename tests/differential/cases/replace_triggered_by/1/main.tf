variable "versions" {
  default = [1, 1]
}

resource "restapi_object" "release" {
  count = 2

  path                    = "/objects"
  data                    = jsonencode({ name = "release${count.index}", version = var.versions[count.index] })
  ignore_server_additions = true
}

resource "restapi_object" "by_instance" {
  count = 2

  path                    = "/objects"
  data                    = jsonencode({ name = "by_instance${count.index}" })
  ignore_server_additions = true

  lifecycle {
    replace_triggered_by = [restapi_object.release[count.index]]
  }
}

resource "restapi_object" "by_resource" {
  path                    = "/objects"
  data                    = jsonencode({ name = "by_resource" })
  ignore_server_additions = true

  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [restapi_object.release]
  }
}

resource "restapi_object" "by_unchanged_attribute" {
  path                    = "/objects"
  data                    = jsonencode({ name = "by_unchanged_attribute" })
  ignore_server_additions = true

  lifecycle {
    replace_triggered_by = [restapi_object.release[1].path]
  }
}
