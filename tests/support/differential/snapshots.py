"""State, effects and files as lines of text, so that a difference reads as a diff."""

import json
import stat


def instance_address(resource, instance):
    module = f"{resource['module']}." if "module" in resource else ""
    mode = "" if resource["mode"] == "managed" else f"{resource['mode']}."
    key = f"[{json.dumps(instance['index_key'], ensure_ascii=False)}]" if "index_key" in instance else ""
    return f"{module}{mode}{resource['type']}.{resource['name']}{key}"


def state_lines(state, random):
    """All of the state but its lineage, serial, deposed keys, and the order of lists that have none."""
    if state is None:
        return []

    def by_content(value):
        return random.sub("", "\n".join(_flatten("", value)))

    rest = {name: value for name, value in state.items() if name not in ("lineage", "serial", "resources")}
    if rest.get("check_results"):
        checks = [
            check | {"objects": sorted(check["objects"], key=by_content)} if check.get("objects") else check
            for check in rest["check_results"]
        ]
        rest["check_results"] = sorted(checks, key=lambda check: (check["config_addr"], check["object_kind"]))
    lines = list(_flatten("state", rest))

    objects = []
    # After a failure `tofu` may list a resource with no instances, which says nothing.
    for resource in filter(lambda resource: resource["instances"], state["resources"]):
        header = {name: value for name, value in resource.items() if name != "instances"}
        objects.append((f"resource {instance_address(resource, {})}", header))
        for stored in resource["instances"]:
            instance = stored | ({"deposed": "<key>"} if "deposed" in stored else {})
            for unordered in instance.keys() & {"dependencies", "sensitive_attributes"}:
                instance[unordered] = sorted(instance[unordered], key=by_content)
            suffix = " (deposed)" if "deposed" in instance else ""
            objects.append((instance_address(resource, instance) + suffix, instance))
    for name, content in sorted(objects, key=lambda pair: (pair[0], by_content(pair[1]))):
        lines += _flatten(name, content)
    return lines


def effect_lines(effects):
    """Which requests were made, with what. Their order is judged in `ordering`."""
    return sorted(
        f"{effect.label} id={effect.id} failed={effect.failed} bearer_token={effect.bearer_token} "
        f"data={json.dumps(effect.data, sort_keys=True)}"
        for effect in effects
    )


def file_lines(folder):
    """The working directory, where provisioners and the local provider leave their effects."""
    lines = []
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder).as_posix()
        if file.is_file() and not name.startswith(".terraform") and name not in ("backend.tf", "saved.tfplan"):
            lines.append(f"{name}: {stat.filemode(file.stat().st_mode)}")
            lines += [f"{name}: {line!r}" for line in file.read_bytes().splitlines(keepends=True)]
    return lines


def _flatten(path, value):
    if isinstance(value, dict) and value:
        for key in sorted(value):
            yield from _flatten(f"{path}.{key}" if key.isidentifier() else f"{path}[{key!r}]", value[key])
    elif isinstance(value, list) and value:
        for index, element in enumerate(value):
            yield from _flatten(f"{path}[{index}]", element)
    else:
        yield f"{path} = {value!r}"
