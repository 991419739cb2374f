# Each invalid byte is one U+FFFD in state, also for the truncated sequence \342\202. Expressions see the same in
# OpenTofu and Terraform 1.9, and the original bytes in later releases of Terraform.
resource "terraform_data" "build" {
  provisioner "local-exec" { command = "printf 'PK\\003\\004\\377\\376\\200 \\342\\202 <e\\314\\201>' > bundle.bin" }
}

data "local_file" "bundle" {
  depends_on = [terraform_data.build]
  filename   = "bundle.bin"
}

resource "terraform_data" "upload" {
  input = {
    original = data.local_file.bundle.content_base64
    encoded  = base64encode(data.local_file.bundle.content)
    digest   = sha1(data.local_file.bundle.content)
    json     = jsonencode(data.local_file.bundle.content)
    length   = length(data.local_file.bundle.content)
  }
}

resource "local_file" "copy" {
  filename = "copy.bin"
  content  = data.local_file.bundle.content
}

check "replaced" {
  assert {
    condition     = strcontains(data.local_file.bundle.content, "\ufffd")
    error_message = "Not replaced: ${data.local_file.bundle.content}"
  }
}

output "content" { value = data.local_file.bundle.content }
