resource "restapi_object" "new_name" {
  path                    = "/objects"
  data                    = jsonencode({ name = "renamed" })
  ignore_server_additions = true
}

moved {
  from = restapi_object.old_name
  to   = restapi_object.new_name
}

resource "random_integer" "imported" {
  min = 1
  max = 9
}

import {
  to = random_integer.imported
  id = "7,1,9"
}

resource "restapi_object" "forgotten" {
  path                    = "/objects"
  data                    = jsonencode({ name = "forgotten" })
  ignore_server_additions = true
}
