# The same provider under another local name.
terraform {
  required_providers {
    time = { source = "hashicorp/time" }
  }
}

variable "time" {
  type = string
}

output "weekday" {
  value = provider::time::rfc3339_parse(var.time).weekday_name
}
