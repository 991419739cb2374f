"""The `airflow-tofu` command."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from airflow_tofu.config.cli_arguments import iter_apply_options
from airflow_tofu.engine.reports import DEFAULT_LOCK_TIMEOUT, RunOptions
from airflow_tofu.exceptions import TofuError
from airflow_tofu.interpreter import tune_interpreter
from airflow_tofu.version import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    tune_interpreter()
    atexit.register(gc.freeze)  # Otherwise the interpreter takes everything apart before it exits.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return 0 if _run(_parse(arguments)) else 1
    except TofuError as error:
        print(f"Error: {error}", file=sys.stderr)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
    return 1


def _run(given: argparse.Namespace) -> bool:
    """Each command imports only what it needs, since start-up is much of a small plan's time."""
    options = RunOptions(
        plan=given.plan,
        working_dir=_working_dir(),
        variables=dict(given.var),
        **{name: value for name, value in vars(given).items() if name in ("parallelism", "lock_timeout")},
    )
    if given.command not in ("graph", "status"):
        from airflow_tofu.cli.display import ignore_output_errors

        ignore_output_errors()
    if given.command == "apply":
        from airflow_tofu.cli.apply import apply

        return apply(options)
    if given.command == "graph":
        from airflow_tofu.cli.graph import print_graph

        print_graph(options, given.format, given.max_tasks)
        return True

    from airflow_tofu.cli import recovery

    if given.command == "status":
        recovery.print_status(options, given.format)
    elif given.command == "recover":
        recovery.recover(options)
    else:
        recovery.resolve(options, given.address, given.import_id)
    return True


def _working_dir() -> str:
    """The current folder as the shell names it, links and all, since that is what `path.cwd` was in the plan."""
    named = Path(os.environ.get("PWD", ""))
    return str(named if named.is_absolute() and named.exists() and named.samefile(".") else Path.cwd())


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    given, unknown = _parser().parse_known_args(arguments)
    if unknown:
        # The command's own usage lists its options, and the program's does not. A value may be a secret.
        options = [each.partition("=")[0] for each in unknown if each.startswith("-")]
        given.refuse(f"there is no option {options[0]}; use those above" if options else "too many arguments")
    return given


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="airflow-tofu", description="Applies a saved OpenTofu plan. Run it in the initialised working directory."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    # As for `tofu`, the environment gives the default. argparse converts and checks a default that is a string.
    lock_timeout = dict(iter_apply_options("lock-timeout")).get("lock-timeout", DEFAULT_LOCK_TIMEOUT)

    def command(name: str, purpose: str, *, locks: bool) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        added.set_defaults(refuse=added.error)
        added.add_argument("plan", metavar="PLAN", help="the file from `tofu plan -out`")
        added.add_argument(
            "--var",
            type=_assignment,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="an ephemeral variable, or one that decrypts the plan; TF_VAR_NAME works too",
        )
        if locks:
            added.add_argument(
                "--lock-timeout",
                type=_seconds,
                default=lock_timeout,
                metavar="SECONDS",
                help="how long to wait for someone else's lock (default: %(default)s)",
            )
        return added

    apply = command("apply", "apply a plan, or resume it", locks=True)
    apply.add_argument(
        "--parallelism", type=_positive, metavar="N", help="changes at a time (default: as `tofu apply`)"
    )
    graph = command("graph", "print a plan's execution graph", locks=False)
    graph.add_argument("--format", choices=["text", "json", "mermaid"], default="text", help="default: text")
    graph.add_argument("--max-tasks", type=_positive, metavar="N", help="pack it as a DAG with this `max_tasks`")
    status = command("status", "say what is done, failed, in doubt and pending, and who holds the lock", locks=False)
    status.add_argument("--format", choices=["text", "json"], default="text", help="default: text")
    command("recover", "after a crash, store the journal's results in state and unlock it", locks=True)
    resolve = command("resolve", "settle a create or a provisioner whose outcome is unknown", locks=True)
    resolve.add_argument(
        "address",
        type=_address,
        metavar="ADDRESS",
        help="the instance in doubt, or the id of a plan whose journal is damaged",
    )
    how = resolve.add_mutually_exclusive_group(required=True)
    how.add_argument("--retry", action="store_true", help="it left nothing behind, so it may run again")
    how.add_argument("--import", dest="import_id", metavar="ID", help="it made this object, as `tofu import` names it")
    return parser


def _seconds(text: str) -> float:
    """Reads a number of seconds, or a duration as `tofu` takes it, such as 30s or 5m."""
    parts = re.findall(r"(\d+(?:\.\d+)?)(ms|[smh]|$)", text)
    if not parts or "".join(map("".join, parts)) != text:
        raise argparse.ArgumentTypeError("write it as 30, 30s, 5m or 1m30s")
    return sum(float(number) * {"ms": 0.001, "m": 60, "h": 3600}.get(unit, 1) for number, unit in parts)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("a whole number from 1 up is required")
    return int(text)


def _address(text: str) -> str:
    from airflow_tofu.engine.recovery import parse_doubt_name

    try:
        return parse_doubt_name(text)
    except TofuError:
        raise argparse.ArgumentTypeError("""write it as `status` does, in quotes: 'a.b["key"]'""") from None


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    return name, value
