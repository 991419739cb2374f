variable "parts" {
  default = ["one", "two"]
}

resource "terraform_data" "late" {
  input = var.parts
}

# A list of blocks, whose number is unknown at plan time, among static ones.
data "cloudinit_config" "boot" {
  gzip          = false
  base64_encode = false

  part {
    content = "first"
  }

  dynamic "part" {
    for_each = terraform_data.late.output
    iterator = script

    content {
      filename = "${script.key}.sh"
      content  = "echo ${script.value}"
    }
  }

  dynamic "part" {
    for_each = {}

    content {
      content = "never"
    }
  }
}

# A set of blocks, whose number is known and whose content is not.
resource "archive_file" "bundle" {
  type        = "zip"
  output_path = "bundle.zip"

  dynamic "source" {
    for_each = toset(var.parts)

    content {
      filename = source.key
      content  = "${source.value} of ${length(terraform_data.late.output)}"
    }
  }
}

output "boot" {
  value = data.cloudinit_config.boot.rendered
}

# The sensitivity of a collection passes to the arguments of its blocks, and from there to whatever copies them.
data "cloudinit_config" "hidden" {
  gzip          = false
  base64_encode = false

  dynamic "part" {
    for_each = sensitive(terraform_data.late.output)

    content {
      content = part.value
    }
  }
}

resource "terraform_data" "copy" {
  input = data.cloudinit_config.hidden.part
}
