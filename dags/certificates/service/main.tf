variable "host" {
  type = string
}

variable "authority" {
  type = object({ cert_pem = string, private_key_pem = string })
}

resource "tls_private_key" "this" {
  algorithm = "ED25519"
}

resource "tls_cert_request" "this" {
  private_key_pem = tls_private_key.this.private_key_pem
  dns_names       = [var.host]
}

resource "tls_locally_signed_cert" "this" {
  cert_request_pem      = tls_cert_request.this.cert_request_pem
  ca_cert_pem           = var.authority.cert_pem
  ca_private_key_pem    = var.authority.private_key_pem
  validity_period_hours = 24 * 90
  allowed_uses          = ["digital_signature", "server_auth"]
}

resource "local_file" "this" {
  filename = "${path.root}/out/${var.host}.pem"
  content  = tls_locally_signed_cert.this.cert_pem
}

output "host" {
  value = one(tls_cert_request.this.dns_names)
}
