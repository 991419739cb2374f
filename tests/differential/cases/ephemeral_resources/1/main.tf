variable "generation" {
  default = 1
}

resource "restapi_object" "login" {
  path                    = "/objects"
  data                    = jsonencode({ name = "login", generation = var.generation })
  ignore_server_additions = true
}

# Each opening leaves a line in a file.
ephemeral "local_command" "token" {
  command   = "sh"
  arguments = ["-c", "echo opened >> token.log; printf token-for-$0 | tr a-z A-Z", restapi_object.login.api_data.token]
}

ephemeral "random_password" "each" {
  count = 2

  length = 10 + count.index

  lifecycle {
    postcondition {
      condition     = length(self.result) == 10 + count.index
      error_message = "The length is wrong."
    }
  }
}

provider "restapi" {
  alias        = "signed_in"
  bearer_token = "${ephemeral.local_command.token.stdout}/${length(join("", ephemeral.random_password.each[*].result))}"
}

resource "restapi_object" "private" {
  count    = 2
  provider = restapi.signed_in

  path                    = "/objects"
  data                    = jsonencode({ name = "private${count.index}", generation = var.generation })
  ignore_server_additions = true
}

ephemeral "local_command" "unread" {
  command   = "sh"
  arguments = ["-c", "echo $0 >> unread.log", restapi_object.login.api_data.token]
}
