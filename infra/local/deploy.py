"""Deploys the templates to MiniStack, for stack.sh. The SAM CLI would take seconds longer each time."""

import io
import json
import os
import re
import shlex
import sys
import time
import zipfile
from pathlib import Path

import boto3
from botocore.exceptions import ClientError

import templates

CODE_BUCKET = "nixie-local-code"


def launcher(state: Path, function: str) -> bytes:
    """A zip that becomes the real binary and copies its output to a file, and is quick to upload."""
    binary = shlex.quote(str(state / "functions" / function / "bootstrap"))
    logs = shlex.quote(str(state / "logs"))
    script = f'#!/usr/bin/env bash\nexec {binary} > >(exec tee -a {logs}/"$AWS_LAMBDA_FUNCTION_NAME.log") 2>&1\n'
    entry = zipfile.ZipInfo("bootstrap")
    entry.external_attr = 0o100755 << 16
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr(entry, script)
    return archive.getvalue()


def pairs(words: list[str]) -> dict[str, str]:
    for word in words:
        if "=" not in word:
            sys.exit(f"Expected KEY=VALUE, not '{word}'.")
    return dict(word.split("=", 1) for word in words)


def create(name: str, template: templates.Template, parameters: dict[str, str]) -> dict[str, str]:
    """Creates a stack, waits for it, and returns its outputs."""
    cloudformation = boto3.client("cloudformation")
    cloudformation.create_stack(
        StackName=name,
        TemplateBody=json.dumps(template, separators=(",", ":")),
        Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
        Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
    )
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        stack = cloudformation.describe_stacks(StackName=name)["Stacks"][0]
        if stack["StackStatus"] == "CREATE_COMPLETE":
            return {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", [])}
        if stack["StackStatus"] != "CREATE_IN_PROGRESS":
            events = cloudformation.describe_stack_events(StackName=name)["StackEvents"]
            reasons = [event["ResourceStatusReason"] for event in events if event["ResourceStatus"] == "CREATE_FAILED"]
            sys.exit(f"The stack {name} failed: {'; '.join(reasons) or stack['StackStatus']}")
        time.sleep(0.05)
    sys.exit(f"The stack {name} was not ready after two minutes.")


def deploy_stack(state: str, name: str, *parameters: str) -> None:
    template = templates.load("template.yaml")
    for service, url in pairs(os.environ.get("NIXIE_LOCAL_ENDPOINTS", "").split()).items():
        template["Globals"]["Function"]["Environment"]["Variables"][f"AWS_ENDPOINT_URL_{service}"] = url
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket=CODE_BUCKET)
    for function in ("send", "capture", "resend"):
        key = f"{name}/{function}.zip"
        s3.put_object(Bucket=CODE_BUCKET, Key=key, Body=launcher(Path(state), function))
        template["Resources"][f"{function.title()}Function"]["Properties"]["CodeUri"] = f"s3://{CODE_BUCKET}/{key}"
    print(json.dumps(create(name, template, pairs(list(parameters)))))


def deploy_source(stack: str, queue_arn: str, return_queue_arn: str = "") -> None:
    queue = re.sub("[^A-Za-z0-9]", "-", queue_arn.rpartition(":")[2])
    parameters = {"NixieStack": stack, "DeadLetterQueueArn": queue_arn, "ReturnQueueArn": return_queue_arn}
    create(f"{stack}-{queue}", templates.load("source.yaml"), parameters)


if __name__ == "__main__":
    try:
        if sys.argv[1] == "stack":
            deploy_stack(*sys.argv[2:])
        else:
            deploy_source(*sys.argv[2:])
    except ClientError as error:
        sys.exit(str(error))
