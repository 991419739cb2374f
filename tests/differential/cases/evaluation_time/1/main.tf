# `install` and `upgrade` write files. Each value must see the disk as it is when its own dependencies are done.
resource "terraform_data" "install" {
  provisioner "local-exec" { command = "sleep 1.1; touch installed; echo 1 > ${self.id}; echo rewritten > notes.txt" }
}

resource "terraform_data" "upgrade" {
  provisioner "local-exec" {
    command = "sleep 0.5; echo 2 > ${terraform_data.install.id}; cp ${terraform_data.install.id} version; touch upgraded"
  }
}

locals {
  started       = timestamp()
  first_install = !fileexists("installed")
  notes         = trimspace(file("notes.txt"))
  fallback      = try(file("installed"), "absent")
  version       = trimspace(file(terraform_data.install.id))
}

provider "restapi" {
  bearer_token = "installed-${fileexists("installed")}"
}

resource "restapi_object" "registration" {
  depends_on              = [terraform_data.upgrade]
  path                    = "/objects"
  data                    = jsonencode({ name = "registration" })
  ignore_server_additions = true
}

module "service" {
  source   = "./service"
  for_each = { main = fileexists("installed") }

  from_for_each = each.value
  from_argument = fileexists("installed")
  upgrade_id    = terraform_data.upgrade.id
}

# Its `count` is 0 by the time that it is created.
resource "terraform_data" "once" {
  count      = fileexists("installed") ? 0 : 1
  depends_on = [terraform_data.install]
  provisioner "local-exec" { command = "echo ${count.index} > once.log" }
}

resource "terraform_data" "once_by_key" {
  for_each   = toset(fileexists("installed") ? [] : ["setup"])
  depends_on = [terraform_data.install]
  input      = each.key
}

resource "terraform_data" "report" {
  depends_on = [terraform_data.upgrade]
  provisioner "local-exec" {
    environment = {
      REPORT = jsonencode({
        is_earlier    = timecmp(local.started, timestamp()) < 0
        first_install = local.first_install
        notes         = local.notes
        fallback      = local.fallback
        version       = local.version
        module_output = module.service["main"].was_installed
        direct        = fileexists("installed")
      })
    }
    command = "echo \"$REPORT\" > report.log; rm ${terraform_data.install.id}"
  }
}

output "was_upgraded" {
  value = terraform_data.install.id == "" ? null : fileexists("upgraded")

  precondition {
    condition     = terraform_data.install.id != "" && !fileexists("upgraded")
    error_message = "The output was evaluated after the upgrade."
  }
}
