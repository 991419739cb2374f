# Saved with a byte order mark and CRLF.
resource "restapi_object" "größe" {
  path                    = "/objects"
  data                    = jsonencode({ name = "größe", text = "日本語 😀" })
  ignore_server_additions = true
}

module "módulo" {
  source   = "./my modules/café"
  for_each = toset(["ключ", "<a&b>"])
  name     = "${each.key} ${restapi_object.größe.id}"
}

resource "local_file" "heredoc" {
  filename = "out dir/résumé.txt"
  content  = <<-TEXT
    first ${restapi_object.größe.id}
      second
  TEXT
}

output "résultat" {
  value = module.módulo
}
