variable "size" {
  default = 3
}

variable "keys" {
  default = ["a", "with space", "quo\"te", "0"]
}

resource "restapi_object" "counted" {
  count = var.size

  path                    = "/objects"
  data                    = jsonencode({ name = "n${count.index}" })
  ignore_server_additions = true
}

# The keys are known at plan time and the values are not.
resource "restapi_object" "keyed" {
  for_each = { for key in var.keys : key => join("+", restapi_object.counted[*].id) }

  path = "/objects"
  data = jsonencode({
    name  = "k${index(sort(var.keys), each.key)}_${length(each.key)}"
    value = each.value
  })
  ignore_server_additions = true
}

resource "terraform_data" "chained" {
  for_each = restapi_object.keyed

  input = each.value.id
}

resource "terraform_data" "none" {
  count = 0
}

output "all" {
  value = [restapi_object.counted[*].id, { for key, each in terraform_data.chained : key => each.output }, terraform_data.none]
}
