# The only provider here that is built on the legacy SDK, with its loose plans, private data and schema versions.
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }

  provider_meta "aws" {
    user_agent = ["differential/1.0"]
  }
}

provider "aws" {
  default_tags {
    tags = { Owner = "tests" }
  }
}

variable "generation" {
  default = 1
}

variable "password" {
  type      = string
  ephemeral = true
  default   = "not given"
}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = "generation ${var.generation}", Ignored = "generation ${var.generation}" }

  lifecycle {
    ignore_changes = [tags["Ignored"]]
  }
}

resource "terraform_data" "ports" {
  input = [443, 8000 + var.generation]
}

resource "aws_subnet" "main" {
  vpc_id            = aws_vpc.main.id
  availability_zone = "us-east-1a"
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, var.generation)

  timeouts {
    create = "${length(terraform_data.ports.output)}m"
    delete = "7m"
  }
}

resource "aws_security_group" "main" {
  name   = "main"
  vpc_id = aws_vpc.main.id

  # An attribute in the schema, written as blocks.
  dynamic "ingress" {
    for_each = [for index in range(2) : terraform_data.ports.output[index]]

    content {
      protocol    = "tcp"
      from_port   = ingress.value
      to_port     = ingress.value
      cidr_blocks = [aws_subnet.main.cidr_block]
    }
  }
}

data "aws_iam_policy_document" "nested" {
  dynamic "statement" {
    for_each = { subnet = [aws_subnet.main.id], vpc = [aws_vpc.main.id] }

    content {
      actions   = ["ec2:Describe*"]
      resources = ["*"]

      dynamic "condition" {
        for_each = statement.value

        content {
          test     = "StringEquals"
          variable = statement.key
          values   = [condition.value]
        }
      }
    }
  }
}

resource "aws_ssm_parameter" "password" {
  name             = "/main/password"
  type             = "SecureString"
  value_wo         = var.password
  value_wo_version = var.generation
}

ephemeral "tls_private_key" "generated" {
  algorithm = "ED25519"
}

resource "aws_ssm_parameter" "generated" {
  name             = "/main/key"
  type             = "SecureString"
  value_wo         = ephemeral.tls_private_key.generated.private_key_pem
  value_wo_version = 1
}

# Proof that the write-only value arrived.
ephemeral "aws_ssm_parameter" "password" {
  arn = aws_ssm_parameter.password.arn
}

resource "terraform_data" "witness" {
  triggers_replace = aws_ssm_parameter.password.version

  provisioner "local-exec" {
    command = "echo ${sha1(ephemeral.aws_ssm_parameter.password.value)} >> password.log"
  }
}
