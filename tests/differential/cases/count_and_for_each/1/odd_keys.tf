# Keys that an address has to escape, and counts that a plan knows only from what an unknown value cannot be.
resource "terraform_data" "odd_seed" {}

resource "terraform_data" "odd_keys" {
  for_each = toset(["", "a\"b", "new\nline", "$${x}", "%%{y}", "é<&>", "a.b[0]", "back\\slash", "\u0007\u200b😀"])

  input = "${each.key}${terraform_data.odd_seed.id}"

  lifecycle {
    prevent_destroy = false

    postcondition {
      condition     = self.output != each.key
      error_message = "The id is missing."
    }
  }
}

resource "terraform_data" "refined" {
  count = startswith("id-${terraform_data.odd_seed.id}", "id") && terraform_data.odd_seed.id != null ? 2 : 0

  input = count.index
}
