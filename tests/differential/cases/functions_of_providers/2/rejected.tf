resource "terraform_data" "secret" {
  input = sensitive("hush")
}

resource "terraform_data" "rejected" {
  input = provider::clock::duration_parse(sensitive(terraform_data.secret.output))
}
