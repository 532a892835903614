"""The three functions' work on Powertools for Python. The argument names which one to be."""

import http.client
import json
import os
import re
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import boto3
from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response

TABLE = os.environ["NIXIE_TABLE"]
Handler = Callable[[Any], Any]
deadline_ms = 0
context: Any = SimpleNamespace(get_remaining_time_in_millis=lambda: deadline_ms - int(time.time() * 1000))


def sender() -> Handler:
    import urllib3
    from aws_lambda_powertools.utilities import idempotency

    pool = urllib3.PoolManager(retries=False)
    config = idempotency.IdempotencyConfig(event_key_jmespath="messageId", lambda_context=context)

    def post(record: Any) -> int:
        status = pool.request("POST", os.environ["SERVICE_URL"], body=record.body.encode()).status
        if status >= 300:
            raise RuntimeError(f"HTTP {status}")
        return int(status)

    store = idempotency.DynamoDBPersistenceLayer(table_name=TABLE)
    handler: Handler = idempotency.idempotent_function(
        post, data_keyword_argument="record", persistence_store=store, config=config
    )
    return handler


def puts(record_id: str, parts: dict[str, str], **more: str) -> list[dict[str, Any]]:
    items = ({"id": {"S": f"{record_id}#{part}"}, "data": {"S": data}} for part, data in parts.items())
    return [{"Put": {"TableName": TABLE, "Item": item, **more}} for item in items]


def capturer() -> Handler:
    table = boto3.client("dynamodb")

    def capture(record: Any) -> None:
        mark = json.loads(record.body)
        parts = {"summary": json.dumps(mark["ending"]), "history": json.dumps(mark["calls"])}
        parts["body"] = mark["arrival"]["body"]["text"]
        table.transact_write_items(
            TransactItems=puts(mark["id"], parts, ConditionExpression="attribute_not_exists(id)")
        )

    return capture


def resender() -> Handler:
    table, queues = boto3.client("dynamodb"), boto3.client("sqs")

    def read(key: str) -> str:
        return str(table.get_item(TableName=TABLE, Key={"id": {"S": key}}, ConsistentRead=True)["Item"]["data"]["S"])

    def resend(record: Any) -> None:
        command = json.loads(record.body)
        record_id = command["target"]["id"]
        body = re.sub(r'RepeatKey="\d+"', f'RepeatKey="{command["set"][0]["value"]}"', read(f"{record_id}#body"))
        parts = {"summary": read(f"{record_id}#summary"), "body2": body, "history2": record.body}
        table.transact_write_items(TransactItems=puts(record_id, parts))
        queues.send_message(QueueUrl=os.environ["NIXIE_SEND_QUEUE_URL"], MessageBody=record_id)

    return resend


def serve(handler: Handler) -> None:
    """The least that a Lambda runtime can do. AWS's own client does more, so this favours the peer."""
    global deadline_ms
    api, path = http.client.HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"]), "/2018-06-01/runtime/invocation"
    processor = BatchProcessor(event_type=EventType.SQS)
    while True:
        api.request("GET", f"{path}/next")
        invocation = api.getresponse()
        deadline_ms = int(invocation.headers["Lambda-Runtime-Deadline-Ms"])
        answer = process_partial_response(json.load(invocation), handler, processor, context)
        api.request(
            "POST", f"{path}/{invocation.headers['Lambda-Runtime-Aws-Request-Id']}/response", json.dumps(answer)
        )
        api.getresponse().read()


if __name__ == "__main__":
    serve({"send": sender, "capture": capturer, "resend": resender}[sys.argv[1]]())
