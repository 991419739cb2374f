# Only the flag in state changes.
resource "restapi_object" "server" {
  lifecycle {
    create_before_destroy = false
  }
}
