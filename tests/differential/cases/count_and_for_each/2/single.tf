# Gaining `count` moves the object to index 0.
resource "restapi_object" "single" {
  count = 2

  path                    = "/objects"
  data                    = jsonencode({ name = count.index == 0 ? "single" : "second" })
  ignore_server_additions = true
}
