resource "restapi_object" "base" {
  path                    = "/objects"
  data                    = jsonencode({ name = "base", changed = true })
  ignore_server_additions = true
}

removed {
  from = restapi_object.forgotten

  lifecycle {
    destroy = false
  }
}

removed {
  from = module.forgotten

  lifecycle {
    destroy = false
  }
}

removed {
  from = restapi_object.destroyed

  lifecycle {
    destroy = true
  }

  provisioner "local-exec" {
    when    = destroy
    command = "echo ${self.id} > farewell.log"
  }
}
