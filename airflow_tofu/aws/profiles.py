"""Lets boto3, which reads one configuration file and one credentials file, use lists of them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from botocore.configloader import load_config, raw_config_parse
from botocore.session import Session


def use_shared_files(session: Session, config_files: Sequence[Path], credentials_files: Sequence[Path]) -> None:
    """Later files override earlier ones, and a file that does not exist is passed over."""
    listed = {"config_file": config_files, "credentials_file": credentials_files}
    merged: dict[str, dict[str, Any]] = {"profiles": {}, "sso_sessions": {}, "services": {}}
    holder_of_keys: dict[tuple[str, str], Path] = {}
    for variable, files in listed.items():
        files = files or [Path(session.get_config_variable(variable)).expanduser()]
        session.set_config_variable(variable, str(files[-1]))
        for file in filter(Path.is_file, files):
            content = load_config(str(file)) if variable == "config_file" else {"profiles": raw_config_parse(str(file))}
            for kind, sections in merged.items():
                for name, section in content.get(kind, {}).items():
                    sections.setdefault(name, {}).update(section)
                    if "aws_access_key_id" in section:
                        holder_of_keys[variable, name] = file

    # boto3 takes everything from the merged configuration but access keys, for which it opens the files again.
    profile = _first_source(session.get_config_variable("profile") or "default", merged["profiles"])
    for variable in listed:
        if holder := holder_of_keys.get((variable, profile)):
            session.set_config_variable(variable, str(holder))
    session.full_config.update(merged)


def _first_source(profile: str, profiles: dict[str, Any]) -> str:
    """The profile whose keys start a chain of roles."""
    for _ in profiles:
        profile = profiles.get(profile, {}).get("source_profile", profile)
        if "aws_access_key_id" in profiles.get(profile, {}):
            break
    return profile
