"""The protobuf messages of the `tfplan` entry.

Every field that a known producer writes is declared, used or not, so that one from a newer producer stands out.
"""

from typing import Final

from airflow_tofu.protobuf import declare

_MESSAGES = declare(
    {
        "Plan": {
            1: "format: int",
            2: "variables: [Variable]",
            3: "changes: [ResourceChange]",
            4: "outputs: [OutputChange]",
            5: "targets: [string]",
            6: "excludes: [string]",
            13: "backend: Backend",
            14: "producer_version: string",
            15: "relevant_attributes: [ResourceAttribute]",
            16: "forced_replacements: [string]",
            17: "mode: int",
            18: "drift: [ResourceChange]",
            19: "checks: [Checks]",
            20: "errored: bool",
            21: "timestamp: string",
            22: "ephemeral_names_or_function_hashes: [bytes]",
            25: "applyable: bool",
            26: "complete: bool",
            27: "deferred_changes: [bytes]",
            28: "apply_time_variables: [string]",
            29: "state_store: bytes",
            30: "actions: [bytes]",
            31: "deferred_actions: [bytes]",
            32: "action_targets: [string]",
            500_000_000: "execution_graph: bytes",
            500_000_001: "execution_graph_destroys: bool",
        },
        "Encoded": {1: "msgpack: bytes"},
        "FunctionResult": {1: "call_hash: bytes", 2: "result_hash: bytes"},
        "Variable": {1: "name: string", 2: "value: Encoded"},
        "Backend": {1: "kind: string", 2: "settings: Encoded", 3: "workspace: string"},
        "ResourceChange": {
            7: "deposed: string",
            8: "provider: string",
            9: "change: Change",
            10: "private: bytes",
            11: "replace_paths: [Path]",
            12: "reason: int",
            13: "address: string",
            14: "previous_address: string",
        },
        "ResourceAttribute": {1: "address: string", 2: "path: Path"},
        "OutputChange": {1: "name: string", 2: "change: Change", 3: "sensitive: bool"},
        "Change": {
            1: "action: int",
            2: "values: [Encoded]",
            3: "before_sensitive: [Path]",
            4: "after_sensitive: [Path]",
            5: "importing: bytes",
            6: "generated_configuration: string",
            7: "before_identity: bytes",
            8: "after_identity: bytes",
        },
        "Path": {1: "steps: [Step]"},
        "Step": {1: "attribute: string", 2: "key: Encoded"},
        "Checks": {1: "kind: int", 2: "address: string", 3: "status: int", 4: "objects: [CheckedObject]"},
        "CheckedObject": {1: "address: string", 2: "status: int", 3: "messages: [string]"},
    }
)

PlanMessage: Final = _MESSAGES["Plan"]
FunctionResultMessage: Final = _MESSAGES["FunctionResult"]
