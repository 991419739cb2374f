# A plan passes the rule on to whole blocks, but each program has its own way to decide which objects store it.
variable "generation" {
  default = 1
}

resource "terraform_data" "one_is_read" {
  count = 2

  triggers_replace = var.generation
}

resource "terraform_data" "changing" {
  input = terraform_data.one_is_read[0].id

  lifecycle {
    create_before_destroy = true
  }
}

resource "terraform_data" "replaced" {
  triggers_replace = var.generation
}

resource "terraform_data" "updated" {
  input = var.generation
}

resource "terraform_data" "unchanged" {
  depends_on = [terraform_data.replaced, terraform_data.updated]

  lifecycle {
    create_before_destroy = true
  }
}
