resource "random_pet" "domain" {}

resource "tls_private_key" "ca" {
  algorithm = "ED25519"
}

resource "tls_self_signed_cert" "ca" {
  private_key_pem       = tls_private_key.ca.private_key_pem
  is_ca_certificate     = true
  validity_period_hours = 24 * 365
  allowed_uses          = ["cert_signing"]

  subject {
    common_name = "${random_pet.domain.id} authority"
  }
}

module "api" {
  source = "./service"

  host      = "api.${random_pet.domain.id}.internal"
  authority = tls_self_signed_cert.ca
}

module "web" {
  source = "./service"

  host      = "www.${random_pet.domain.id}.internal"
  authority = tls_self_signed_cert.ca
}

resource "local_file" "ca" {
  filename = "${path.root}/out/ca.pem"
  content  = tls_self_signed_cert.ca.cert_pem
}

# The certificate does not exist when the plan is made, so this is read during the apply.
data "tls_certificate" "ca" {
  content = tls_self_signed_cert.ca.cert_pem
}

output "hosts" {
  value = [module.api.host, module.web.host]
}

output "ca_fingerprint" {
  value = data.tls_certificate.ca.certificates[0].sha1_fingerprint
}

output "ca_private_key" {
  value     = tls_private_key.ca.private_key_pem
  sensitive = true
}
