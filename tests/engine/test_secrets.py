"""What must not be shown or stored."""

from tests.support.command import apply, save_plan
from tests.support.effects import restapi_object

SECRET = 'hunter2-"quoted"-secret'


def test_a_secret_in_an_error_an_id_or_a_command_is_not_shown(workspace, effects):
    configuration = """
        variable "secret" { sensitive = true }
        resource "time_static" "echo" { triggers = { secret = var.secret } }
        resource "random_pet" "named" { prefix = var.secret }
        resource "terraform_data" "copy" { input = var.secret }
        resource "terraform_data" "loud" {
          provisioner "local-exec" { command = "echo '${terraform_data.copy.output}'" }
          provisioner "local-exec" { command = "echo '${var.secret}'; exit 1" }
        }
    """
    save_plan(workspace, configuration + restapi_object("a", key="var.secret"), "-var", f"secret={SECRET}")
    effects.fail("create a", message=f"{SECRET} is not allowed")

    output = apply(workspace, succeeds=False)

    assert "(sensitive value) is not allowed" in output
    assert "create random_pet.named: done" in output
    assert "hunter2" not in output


def test_credentials_from_the_environment_are_not_shown(workspace, effects):
    save_plan(workspace, restapi_object("a"))
    workspace.environment |= {"REST_API_BEARER": "planted-token", "SOME_TOKEN_FILE": "/run/token-file"}
    effects.fail("create a", message="planted-token from /run/token-file")
    assert "(sensitive value) from /run/token-file" in apply(workspace, succeeds=False)
