"""The messages and methods of plugin protocols 5 and 6, which differ in a few names and in one message."""

from typing import Final

from airflow_tofu.protobuf import declare

_NOTES = "diagnostics: [Diagnostic]"

MESSAGES: Final = declare(
    {
        "Empty": {},
        "Encoded": {1: "msgpack: bytes", 2: "json: bytes"},
        "Identity": {1: "data: Encoded"},
        "Diagnostic": {1: "severity: int", 2: "summary: bytes", 3: "detail: bytes", 4: "path: Path"},
        "Path": {1: "steps: [Step]"},
        "Step": {1: "attribute: bytes", 2: "key: bytes", 3: "index: int"},
        "Offer": {2: "write_only: bool", 3: "planned_private: bool", 4: "computed_blocks: bool"},
        "Timestamp": {1: "seconds: int"},
        # Each schema stays encoded until it is needed: a provider can have thousands.
        "Named": {1: "name: string", 2: "content: bytes"},
        "Schemas": {
            1: "provider: bytes",
            2: "managed: [Named]",
            3: "data: [Named]",
            4: _NOTES,
            5: "meta: bytes",
            6: "capabilities: Capabilities",
            7: "functions: [Named]",
            8: "ephemeral: [Named]",
        },
        "Capabilities": {1: "plans_destroys: bool", 2: "schema_is_optional: bool"},
        "Schema": {1: "version: int", 2: "block: Block"},
        "Block": {2: "attributes: [bytes]", 3: "blocks: [NestedBlock]", 8: "computed: bool"},
        "NestedBlock": {1: "name: string", 2: "block: Block", 3: "nesting: int"},
        "NestedType": {1: "attributes: [bytes]", 3: "nesting: int"},
        **{
            f"Attribute{protocol}": {
                1: "name: string",
                2: "type: bytes",
                5: "optional: bool",
                6: "computed: bool",
                7: "sensitive: bool",
                **own,
            }
            for protocol, own in {
                5: {10: "write_only: bool"},
                6: {10: "nested: NestedType", 11: "write_only: bool"},
            }.items()
        },
        "Function": {1: "parameters: [Parameter]", 2: "variadic: Parameter", 3: "returns: Returns"},
        "Parameter": {2: "type: bytes", 3: "allow_null: bool", 4: "allow_unknown: bool"},
        "Returns": {1: "type: bytes"},
        "IdentitySchemas": {1: "schemas: [Named]", 2: _NOTES},
        "Versioned": {1: "version: int"},
        "Notes": {1: _NOTES},
        "ValidateProvider": {1: "config: Encoded"},
        "ValidatedProvider": {2: _NOTES},
        "Configure": {1: "version: string", 2: "config: Encoded", 3: "offer: Offer"},
        "Configured": {1: "type: string", 2: "config: Encoded", 3: "offer: Offer"},
        "Upgrade": {1: "type: string", 2: "version: int", 3: "stored: Stored"},
        "Stored": {1: "json: bytes", 2: "flat: [FlatAttribute]"},
        "FlatAttribute": {1: "name: string", 2: "value: string"},
        "Answer": {1: "state: Encoded", 2: _NOTES},
        "Read": {
            1: "type: string",
            2: "state: Encoded",
            3: "private: bytes",
            4: "meta: Encoded",
            5: "offer: Offer",
            6: "identity: Identity",
        },
        "Found": {1: "state: Encoded", 2: _NOTES, 3: "private: bytes", 5: "identity: Identity"},
        "Plan": {
            1: "type: string",
            2: "prior: Encoded",
            3: "proposed: Encoded",
            4: "config: Encoded",
            5: "private: bytes",
            6: "meta: Encoded",
            7: "offer: Offer",
            8: "identity: Identity",
            9: "planned_private: bytes",
        },
        "Planned": {
            1: "state: Encoded",
            2: "replace: [Path]",
            3: "private: bytes",
            4: _NOTES,
            5: "is_legacy: bool",
            7: "identity: Identity",
        },
        "Apply": {
            1: "type: string",
            2: "prior: Encoded",
            3: "planned: Encoded",
            4: "config: Encoded",
            5: "private: bytes",
            6: "meta: Encoded",
            7: "identity: Identity",
        },
        "Applied": {1: "state: Encoded", 2: "private: bytes", 3: _NOTES, 4: "is_legacy: bool", 5: "identity: Identity"},
        "Import": {1: "type: string", 2: "id: string", 3: "offer: Offer"},
        "Imported": {1: "objects: [ImportedObject]", 2: _NOTES},
        "ImportedObject": {1: "type: string", 2: "state: Encoded", 3: "private: bytes", 4: "identity: Identity"},
        "ReadData": {1: "type: string", 2: "config: Encoded", 3: "meta: Encoded", 4: "offer: Offer"},
        "Opened": {1: _NOTES, 2: "renew_at: Timestamp", 3: "state: Encoded", 4: "private: bytes"},
        "Held": {1: "type: string", 2: "private: bytes"},
        "Renewed": {1: _NOTES, 2: "renew_at: Timestamp", 3: "private: bytes"},
        "Call": {1: "name: string", 2: "arguments: [Encoded]"},
        "Returned": {1: "result: Encoded", 2: "error: FunctionError"},
        "FunctionError": {1: "text: bytes"},
    }
)

METHODS: Final = {
    "GetProviderSchema": ("Empty", "Schemas"),
    "GetResourceIdentitySchemas": ("Empty", "IdentitySchemas"),
    "ValidateProviderConfig": ("ValidateProvider", "ValidatedProvider"),
    "ConfigureProvider": ("Configure", "Notes"),
    "ValidateResourceConfig": ("Configured", "Notes"),
    "ValidateDataResourceConfig": ("Configured", "Notes"),
    "ValidateEphemeralResourceConfig": ("Configured", "Notes"),
    "UpgradeResourceState": ("Upgrade", "Answer"),
    "ReadResource": ("Read", "Found"),
    "PlanResourceChange": ("Plan", "Planned"),
    "ApplyResourceChange": ("Apply", "Applied"),
    "ImportResourceState": ("Import", "Imported"),
    "ReadDataSource": ("ReadData", "Answer"),
    "OpenEphemeralResource": ("Configured", "Opened"),
    "RenewEphemeralResource": ("Held", "Renewed"),
    "CloseEphemeralResource": ("Held", "Notes"),
    "CallFunction": ("Call", "Returned"),
    "StopProvider": ("Empty", "Empty"),
}
"""The request and the reply of each method, by its name in protocol 6."""

_NAMES_IN_5: Final = {
    "GetProviderSchema": "GetSchema",
    "ValidateProviderConfig": "PrepareProviderConfig",
    "ConfigureProvider": "Configure",
    "ValidateResourceConfig": "ValidateResourceTypeConfig",
    "ValidateDataResourceConfig": "ValidateDataSourceConfig",
    "StopProvider": "Stop",
}


def method_path(method: str, protocol: int) -> str:
    return f"/tfplugin{protocol}.Provider/{_NAMES_IN_5.get(method, method) if protocol == 5 else method}"
