variable "value" {}

check "inside" {
  assert {
    condition     = var.value == "good"
    error_message = "It is ${var.value}."
  }
}
