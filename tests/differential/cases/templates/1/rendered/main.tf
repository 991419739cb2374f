variable "values" {}

output "from_file" {
  value = templatefile("${path.module}/list.tftpl", var.values)
}

output "paths" {
  value = [path.module, path.root, path.cwd, abspath(path.module), var.values.count]
}

output "files" {
  value = [for name in fileset(path.module, "*.tftpl") : "${name} ${filesha1("${path.module}/${name}")} ${var.values.count}"]
}
