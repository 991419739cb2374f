removed {
  from = restapi_object.forgotten

  lifecycle {
    destroy = false
  }
}

# Terraform destroys unless told not to.
removed {
  from = restapi_object.destroyed
}
