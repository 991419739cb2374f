# This version forgets without a lifecycle block.
removed {
  from = restapi_object.forgotten
}
