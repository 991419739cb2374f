"""`airflow-tofu` with its calls to real providers recorded, and optionally with edited `ApplyResourceChange` replies.

Usage: intercepted_cli.py SETTINGS_JSON ARGUMENTS...

Each request is appended to requests.jsonl. SETTINGS_JSON may have `attributes`, which replace those of each result,
or `state_hex`, which replaces its whole encoding, and `schema_version`, which every schema then declares. No provider
of the toolchain does these things.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import msgspec

from airflow_tofu.cli.main import main
from airflow_tofu.providers.plugin import PluginProvider
from airflow_tofu.providers.schemas import PluginSchemas

settings = json.loads(sys.argv.pop(1))
call_provider = PluginProvider._call


async def intercept_call(provider, method, **fields):
    with Path("requests.jsonl").open("ab") as log:
        log.write(msgspec.json.encode({"method": method, **fields}, enc_hook=str) + b"\n")
    reply = await call_provider(provider, method, **fields)
    if method == "ApplyResourceChange" and "attributes" in settings:
        reply.state.msgpack = msgspec.msgpack.encode(
            msgspec.msgpack.decode(reply.state.msgpack) | settings["attributes"]
        )
    elif method == "ApplyResourceChange" and "state_hex" in settings:
        reply.state.msgpack = bytes.fromhex(settings["state_hex"])
    return reply


PluginProvider._call = intercept_call
if "schema_version" in settings:
    decode_schema = PluginSchemas._schema
    PluginSchemas._schema = lambda *arguments: replace(decode_schema(*arguments), version=settings["schema_version"])
sys.exit(main())
