"""Dead letters that real consumers failed on, repaired and returned to them."""

import io
import json
import os
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import boto3
import pytest

from stack import Json, Stack, nixie

T = TypeVar("T")

HANDLER = """
import os, boto3
def handle(event, context):
    boto3.client("sqs").send_message(QueueUrl=os.environ["DONE"], MessageBody=f"vat {event['total'] * 0.25}")
"""


@pytest.fixture(autouse=True)
def needs_a_local_stack() -> None:
    Stack()


def until(what: str, look: Callable[[], T]) -> T:
    deadline = time.monotonic() + 240
    while not (found := look()):
        assert time.monotonic() < deadline, f"Gave up waiting until {what}"
        time.sleep(0.2)
    return found


def create_queue(name: str, **attributes: str) -> tuple[str, str]:
    sqs = boto3.client("sqs")
    url = sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
    return url, sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]


def take(url: str) -> Json:
    receive = boto3.client("sqs").receive_message
    return dict(until("a message comes", lambda: receive(QueueUrl=url).get("Messages"))[0])


def with_no_stack(*arguments: str) -> list[Json]:
    return nixie("--stack", "not-deployed", *arguments)


def waiting_in(name: str) -> int:
    return next(int(queue["messages"]) for queue in with_no_stack("queues") if queue["queue"] == name)


def test_a_celery_worker_runs_a_task_that_was_repaired_inside_its_envelope(tmp_path: Path) -> None:
    _, dead = create_queue("billing-left")
    redrive = json.dumps({"deadLetterTargetArn": dead, "maxReceiveCount": "1"})
    url, _ = create_queue("billing", VisibilityTimeout="2", RedrivePolicy=redrive)
    log, here = tmp_path / "charged", Path(__file__).parent
    log.touch()
    environment = {**os.environ, "BILLING_QUEUE": url, "BILLING_LOG": str(log), "C_FORCE_ROOT": "1"}
    produce = """from billing import task
task.apply_async(["Växjö"], {"quantity": "4"})
task.apply_async(["packed"], {"quantity": "5"}, compression="gzip")"""
    subprocess.run([sys.executable, "-B", "-c", produce], cwd=here, env=environment, check=True)
    command = [sys.executable, "-B", "-m", "celery", "--app", "billing", "worker", "--pool", "solo"]
    with subprocess.Popen(command, cwd=here, env=environment) as worker:
        try:
            until("both tasks have failed", lambda: waiting_in("billing-left") == 2)
            peeked = with_no_stack("peek", "billing-left")
            assert sorted(json.loads(it["body"])[0] for it in peeked) == [["Växjö"], ["packed"]]
            assert {it["type"] for it in peeked} == {"billing.charge"}
            nixie("import", "billing-left", "--return-to", "billing", "--yes")
            query = "source:billing-left $[1].quantity:string"
            until("both are listed", lambda: len(nixie("list", query)) == 2)
            nixie("resend", "--query", query, "--compute", "$[1].quantity", "value|int", "--yes", "--wait")
            until("both have run", lambda: sorted(log.read_text("utf-8").splitlines()) == ["Växjö 4", "packed 5"])
        finally:
            worker.kill()


def test_a_function_gets_the_event_that_it_failed_on_once_that_is_repaired() -> None:
    (done, _), (_, dead) = create_queue("vat-done"), create_queue("vat-failures")
    iam, functions, code = boto3.client("iam"), boto3.client("lambda"), io.BytesIO()
    trust = {"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}
    policy = {"Effect": "Allow", "Action": "sqs:SendMessage", "Resource": "*"}
    role = iam.create_role(RoleName="vat", AssumeRolePolicyDocument=json.dumps({"Statement": [trust]}))["Role"]
    iam.put_role_policy(RoleName="vat", PolicyName="send", PolicyDocument=json.dumps({"Statement": [policy]}))
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("vat.py", HANDLER)
    functions.create_function(
        FunctionName="vat",
        Runtime="python3.12",
        Role=role["Arn"],
        Handler="vat.handle",
        Timeout=30,
        Code={"ZipFile": code.getvalue()},
        Environment={"Variables": {"DONE": done}},
    )
    functions.get_waiter("function_active_v2").wait(FunctionName="vat")
    functions.put_function_event_invoke_config(
        FunctionName="vat", MaximumRetryAttempts=0, DestinationConfig={"OnFailure": {"Destination": dead}}
    )
    functions.invoke(FunctionName="vat", InvocationType="Event", Payload=b'{"total": "80"}')
    until("it has failed", lambda: waiting_in("vat-failures"))
    nixie("import", "vat-failures", "--yes")
    [record] = until("it is listed", lambda: nixie("list", "source:vat-failures"))
    assert (record["type"], "multiply" in record["reason"]) == ("vat", True)
    nixie("resend", record["id"], "--set-json", "$.total", "80", "--yes", "--wait")
    assert take(done)["Body"] == "vat 20.0"


def test_a_notification_goes_back_to_its_topic_as_it_was_published() -> None:
    sns, (url, arn) = boto3.client("sns"), create_queue("news-dlq")
    topic = sns.create_topic(Name="news")["TopicArn"]
    allow = {"Effect": "Allow", "Principal": "*", "Action": "sqs:SendMessage", "Resource": arn}
    boto3.client("sqs").set_queue_attributes(QueueUrl=url, Attributes={"Policy": json.dumps({"Statement": [allow]})})
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn)
    site = {"site": {"DataType": "String", "StringValue": "north"}}
    sns.publish(TopicArn=topic, Message='{"n": 1}', MessageAttributes=site)
    until("it has come", lambda: waiting_in("news-dlq"))
    nixie("import", "news-dlq", "--yes")
    [record] = until("it is listed", lambda: nixie("list", "source:news-dlq"))
    nixie("resend", record["id"], "--set-path", "$.n", "2", "--to", topic, "--yes", "--wait")
    again = json.loads(take(url)["Body"])
    assert (again["Message"], again["MessageAttributes"]["site"]["Value"]) == ('{"n": 2}', "north")
