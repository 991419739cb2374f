terraform {
  required_providers {
    clock = { source = "hashicorp/time" }
    local = { source = "hashicorp/local" }
  }
}

resource "terraform_data" "seed" {
  input = { time = "2031-03-04T05:06:07+01:00", seconds = "86400", duration = "1h0.25s", folder = "child", word = "soon" }
}

locals {
  late = terraform_data.seed.output
}

resource "terraform_data" "results" {
  triggers_replace = {
    time      = provider::clock::rfc3339_parse(local.late.time)
    converted = provider::clock::unix_timestamp_parse(local.late.seconds)
    fractions = provider::clock::duration_parse(local.late.duration)
    expanded  = provider::clock::duration_parse([local.late.duration]...).seconds
    sensitive = provider::clock::duration_parse(sensitive(local.late.duration)).hours
    known     = provider::clock::duration_parse("90m").hours
    folders   = [for name in [local.late.folder, local.late.word] : provider::local::direxists(name)]
    failures = [
      can(provider::clock::rfc3339_parse(local.late.word)),
      can(provider::clock::rfc3339_parse(local.late.word == "" ? local.late.time : null)),
      can(provider::clock::unix_timestamp_parse(local.late.word)),
      can(provider::clock::duration_parse(local.late.duration, 1)),
    ]
  }
}

module "child" {
  source = "./child"
  time   = local.late.time
}

output "weekday" {
  value = module.child.weekday
}
