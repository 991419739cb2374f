resource "terraform_data" "late" {
  input = { name = "wörld", items = ["a", "b"], count = 2 }
}

locals {
  late = terraform_data.late.output
}

resource "local_file" "indented" {
  filename = "indented.txt"
  content  = <<-TEXT
      deeper ${local.late.name}

    %{for index, item in local.late.items~}
    ${index}: ${item}%{if index < local.late.count - 1},%{else}.%{endif}
    %{endfor~}
    $${escaped} %%{escaped} \n stays
  TEXT
}

resource "local_file" "plain" {
  filename = "plain.txt"
  content  = <<TEXT
  kept "${local.late.name}"   ${~local.late.count~}   joined
TEXT
}

module "rendered" {
  source = "./rendered"
  values = local.late
}

output "quoted" {
  value = ["tab\t${local.late.name}\u00e9\U0001F600\\", "${local.late.count}", "${"${local.late.count}"} ", "e\u0301${local.late.count}"]
}

output "rendered" {
  value = module.rendered
}

# The file does not exist until the apply has made it.
output "made_while_applying" {
  value = filemd5(local_file.plain.id == "" ? "" : local_file.plain.filename)
}
