"""The DynamoDB table, as conditional writes to items that have one attribute each."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from airflow_tofu.aws.failures import explaining
from airflow_tofu.aws.session import Session

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient


class Table:
    def __init__(self, session: Session, name: str) -> None:
        self.name = name
        with explaining(f"connect to the DynamoDB table {name}"):
            self._client: DynamoDBClient = session.create_client("dynamodb")

    def get(self, item: str, attribute: str) -> str | None:
        with explaining(f"read {item} in the DynamoDB table {self.name}"):
            reply = self._client.get_item(TableName=self.name, Key=_key(item), ConsistentRead=True)
        return reply["Item"].get(attribute, {}).get("S", "") if "Item" in reply else None

    def put(self, item: str, attribute: str, value: str, *, replacing: str | None) -> bool:
        """Writes if the value is `replacing` (None: if there is no item), and says whether it did."""
        with (
            explaining(f"write {item} in the DynamoDB table {self.name}"),
            suppress(self._client.exceptions.ConditionalCheckFailedException),
        ):
            content = _key(item) | {attribute: {"S": value}}
            self._client.put_item(TableName=self.name, Item=content, **_condition(attribute, replacing))
            return True
        return False

    def delete(self, item: str, attribute: str, value: str) -> None:
        """Deletes the item if it has that value."""
        with (
            explaining(f"delete {item} in the DynamoDB table {self.name}"),
            suppress(self._client.exceptions.ConditionalCheckFailedException),
        ):
            self._client.delete_item(TableName=self.name, Key=_key(item), **_condition(attribute, value))


def _key(item: str) -> dict[str, Any]:
    return {"LockID": {"S": item}}


def _condition(attribute: str, value: str | None) -> dict[str, Any]:
    if value is None:
        return {"ConditionExpression": "attribute_not_exists(LockID)"}
    absent = "" if value else f" OR attribute_not_exists({attribute})"
    return {"ConditionExpression": f"{attribute} = :old{absent}", "ExpressionAttributeValues": {":old": {"S": value}}}
