resource "restapi_object" "plain" {
  path                    = "/objects"
  data                    = jsonencode({ name = "plain" })
  ignore_server_additions = true

  provisioner "local-exec" {
    command = "test -z \"$BROKEN\""
  }

  provisioner "local-exec" {
    command = "echo created ${self.id} >> plain.log"
  }

  provisioner "local-exec" {
    when    = destroy
    command = "echo destroying ${self.id} >> plain.log; test -z \"$BROKEN\""
  }
}

resource "restapi_object" "replacing" {
  path                    = "/objects"
  data                    = jsonencode({ name = "replacing" })
  ignore_server_additions = true

  lifecycle {
    create_before_destroy = true
  }

  provisioner "local-exec" {
    command = "test -z \"$BROKEN\""
  }

  provisioner "local-exec" {
    when       = destroy
    command    = "echo destroying ${self.id} >> replacing.log; exit 1"
    on_failure = continue
  }
}

resource "restapi_object" "after" {
  path                    = "/objects"
  data                    = jsonencode({ name = "after", plain = restapi_object.plain.id })
  ignore_server_additions = true
}
