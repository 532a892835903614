"""The "read" endpoint: turns a business event into a command, and leaves the XML and the delivery to nixie."""

import json
import os
import sys
from typing import Any

import boto3


def to_command(event: dict[str, Any]) -> dict[str, Any]:
    """Takes all that the document needs now, because the data will have moved on by the time of any repair."""
    return {
        "study": event["study"],
        "subject": event["subject"],
        "record_number": event["consultations_so_far"] + 1,
        "items": event["observations"],
    }


def send(event: dict[str, Any], queue_url: str) -> None:
    boto3.client("sqs").send_message(
        QueueUrl=queue_url,
        MessageBody=json.dumps(to_command(event)),
        # One subject's messages are delivered in order, and a failure holds up no other subject.
        MessageGroupId=event["subject"],
        MessageDeduplicationId=event["id"],
        MessageAttributes={
            "MessageType": {"DataType": "String", "StringValue": "ConsultationCompleted"},
            # With the event's own id, handling the event twice still posts once.
            "MessageId": {"DataType": "String", "StringValue": event["id"]},
        },
    )


if __name__ == "__main__":
    stack = boto3.client("cloudformation").describe_stacks(StackName=os.environ["NIXIE_STACK"])["Stacks"][0]
    outputs = {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}
    send(json.load(sys.stdin.buffer), outputs["OrderedQueueUrl"])
