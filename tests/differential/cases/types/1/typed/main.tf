variable "settings" {
  type = object({
    name = string
    note = optional(string)
    rules = list(object({
      port   = number
      limits = optional(object({ burst = optional(number, 5), rate = optional(number, 10) }), {})
    }))
  })
}

variable "names" {
  type = set(string)
}

variable "anything" {
  type = list(any)
}

variable "fallback" {
  type     = string
  default  = "instead of null"
  nullable = false
}

variable "pair" {
  type = tuple([bool, number])
}

output "all" {
  value = [var.settings, var.names, var.anything, var.fallback, var.pair]
}
