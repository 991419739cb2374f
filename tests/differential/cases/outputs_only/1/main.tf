output "text" {
  value = "one"
}

output "nothing" {
  value = null
}

output "typed_null" {
  value = { inside = tostring(null) }
}

output "dropped" {
  value = [1, "two", true]
}

output "hidden" {
  value = "shown at first"
}
