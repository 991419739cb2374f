# Read at plan time, and not again.
data "restapi_object" "existing" {
  path         = "/objects"
  search_key   = "name"
  search_value = "existing"
}

data "null_data_source" "each" {
  count = 2

  inputs               = { id = restapi_object.source.id, index = count.index }
  has_computed_default = "set"
}

resource "restapi_object" "early" {
  path = "/objects"
  data = jsonencode({
    name   = "early"
    colour = data.restapi_object.existing.api_data.colour
    ids    = data.null_data_source.each[*].outputs
  })
  ignore_server_additions = true
}
