resource "restapi_object" "fresh" {
  path                    = "/objects"
  data                    = jsonencode({ name = "fresh" })
  ignore_server_additions = true
}

import {
  for_each = toset(["old_a", "old_b"])
  to       = restapi_object.adopted[each.key]
  id       = "/objects/${each.key}-1"
}

resource "restapi_object" "adopted" {
  for_each = toset(["old_a", "old_b"])

  path                    = "/objects"
  data                    = jsonencode({ name = each.key, parent = restapi_object.fresh.id })
  ignore_server_additions = true
}

import {
  to = random_integer.unchanged
  id = "7,1,9"
}

resource "random_integer" "unchanged" {
  min = 1
  max = 9

  depends_on = [restapi_object.fresh]
}

import {
  to = random_integer.replaced
  id = "7,1,9"
}

resource "random_integer" "replaced" {
  min = 3
  max = 3
}

resource "restapi_object" "user" {
  path = "/objects"
  data = jsonencode({
    name      = "user"
    unchanged = random_integer.unchanged.result
    replaced  = random_integer.replaced.result
  })
  ignore_server_additions = true
}
