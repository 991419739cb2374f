variable "token" {
  validation {
    condition     = var.token != ""
    error_message = "There is no token."
  }
}
