output "text" {
  value = "two"
}

output "nothing" {
  value = toset([])
}

output "typed_null" {
  value = null
}

output "hidden" {
  value     = "shown at first"
  sensitive = true
}
