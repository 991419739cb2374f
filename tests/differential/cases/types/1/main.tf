resource "terraform_data" "late" {
  input = { one = 1, text = "2", yes = "true", names = ["b", "a", "B", "b", "10", "9"], nothing = null }
}

locals {
  late = terraform_data.late.output
}

variable "defaulted" {
  type    = list(object({ port = number, protocol = optional(string, "tcp") }))
  default = [{ port = "80" }]
}

variable "given" {
  type = map(object({ tags = optional(set(string), []), depth = optional(number) }))
}

module "typed" {
  source = "./typed"

  settings = {
    name  = local.late.one
    extra = "dropped"
    rules = [{ port = local.late.text }, { port = 1, limits = { burst = local.late.text } }]
  }
  names    = local.late.names
  anything = [local.late.one, local.late.text]
  fallback = local.late.nothing
  pair     = [local.late.yes, local.late.text]
}

resource "terraform_data" "stored" {
  input = { typed = module.typed, defaulted = var.defaulted, given = var.given }
}

output "unified" {
  value = [
    local.late.one == 1 ? local.late.one : "text",
    local.late.one == 1 ? [local.late.one] : ["a", "b"],
    local.late.one == 1 ? { a = local.late.one } : { b = true, c = "x" },
    local.late.one == 1 ? null : tolist([1]),
    local.late.one == local.late.text,
    local.late.text + local.late.one,
    !local.late.yes,
  ]
}

output "set_order" {
  value = [
    [for name in toset(local.late.names) : name],
    [for number in toset([10, 9, local.late.one, -1.5]) : number],
    [for each in toset([{ a = 2 }, { a = 10 }, { a = local.late.one }]) : each.a],
    [for flag in toset([true, local.late.one == 2]) : flag],
  ]
}

output "collections" {
  value = {
    grouped      = { for name in local.late.names : lower(name) => name... if name != "9" }
    splat        = [{ a = [local.late.one] }, { a = [2] }][*].a[0]
    legacy_splat = [{ a = [local.late.one] }, { a = [2] }].*.a[0]
    single_splat = local.late.one[*]
    null_splat   = local.late.nothing[*]
    expanded     = max([local.late.one, 7]...)
    computed_key = { (local.late.text) = 1, "${local.late.one}x" = 2 }
  }
}

output "numbers" {
  value = [
    local.late.one / 3,
    local.late.one * 0.1 + 0.2,
    local.late.one + 9007199254740992,
    local.late.one * 1e40,
    "${local.late.one / 8e10} small",
    -7 % (local.late.one + 2),
  ]
}

resource "terraform_data" "numbers" {
  input = [local.late.one / 3, local.late.one + 18446744073709551616, local.late.one * 0.1]
}
