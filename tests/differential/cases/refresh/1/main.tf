resource "restapi_object" "watched" {
  path                    = "/objects"
  data                    = jsonencode({ name = "watched", colour = "red" })
  ignore_server_additions = true
}

resource "local_file" "note" {
  filename = "note.txt"
  content  = restapi_object.watched.id
}

output "colour" {
  value = restapi_object.watched.api_data.colour
}
