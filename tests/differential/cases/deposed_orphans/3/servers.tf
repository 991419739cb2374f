removed {
  from = restapi_object.forgotten

  lifecycle {
    destroy = false
  }
}
