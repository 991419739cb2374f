variable "phase" {
  default = "fine"
}

resource "restapi_object" "switch" {
  path                    = "/objects"
  data                    = jsonencode({ name = "switch", phase = var.phase })
  ignore_server_additions = true
}

locals {
  phase = restapi_object.switch.api_data.phase
}

resource "restapi_object" "guarded" {
  path                    = "/objects"
  data                    = jsonencode({ name = "guarded", phase = local.phase })
  ignore_server_additions = true

  lifecycle {
    precondition {
      condition     = local.phase != "before"
      error_message = "Refused before, in ${restapi_object.switch.id}."
    }

    postcondition {
      condition     = self.api_data.phase != "after"
      error_message = "Refused after, in ${self.id}."
    }
  }
}

resource "restapi_object" "after_guarded" {
  path                    = "/objects"
  data                    = jsonencode({ name = "after_guarded", guarded = restapi_object.guarded.api_data.token })
  ignore_server_additions = true
}

# It never changes, but its conditions are still checked, and hold back what depends on it.
resource "terraform_data" "unchanged" {
  count = 2

  lifecycle {
    postcondition {
      condition     = local.phase != "unchanged" || count.index == 0
      error_message = "Refused though unchanged."
    }
  }
}

resource "restapi_object" "after_unchanged" {
  path = "/objects"
  data = jsonencode({
    name      = "after_unchanged"
    phase     = var.phase
    unchanged = length(terraform_data.unchanged)
  })
  ignore_server_additions = true
}

data "restapi_object" "guarded" {
  path         = "/objects"
  search_key   = "token"
  search_value = restapi_object.switch.api_data.token

  lifecycle {
    postcondition {
      condition     = self.api_data.phase != "after"
      error_message = "Refused after reading."
    }
  }
}

output "guarded" {
  value = local.phase

  precondition {
    condition     = local.phase != "before"
    error_message = "Refused as an output."
  }
}
