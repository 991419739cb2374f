"""The shell that the command is run from."""

from tests.support.command import apply, save_plan


def test_a_folder_that_is_reached_through_a_link_keeps_that_name(workspace, tmp_path):
    (tmp_path / "link").symlink_to(workspace.path)
    workspace.environment["PWD"] = str(tmp_path / "link")
    user = 'resource "terraform_data" "b" { input = format("%s %s", terraform_data.a.id, path.cwd) }'
    save_plan(workspace, f'resource "terraform_data" "a" {{}}\n{user}')
    apply(workspace)
    assert workspace.is_converged()


def test_output_that_the_terminal_cannot_show_fails_nothing(workspace):
    save_plan(workspace, 'resource "terraform_data" "é" {\n  provisioner "local-exec" { command = "echo ✓" }\n}')
    workspace.environment["PYTHONIOENCODING"] = "ascii"
    assert r"terraform_data.\xe9: \u2713" in apply(workspace)
