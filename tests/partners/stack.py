"""The local stack, as a user reaches it: through the nixie command and the AWS SDK."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import boto3
import tomli_w

Json = dict[str, Any]


class Stack:
    def __init__(self) -> None:
        if "NIXIE_LOCAL_DIR" not in os.environ or "//127.0.0.1:" not in os.environ.get("AWS_ENDPOINT_URL", ""):
            raise RuntimeError("These tests need a local stack: run them with 'make test-partners'.")
        self.folder = Path(os.environ["NIXIE_LOCAL_DIR"])
        outputs = json.loads((self.folder / "outputs.json").read_text())
        self._queues = [
            outputs["SendQueueUrl"],
            outputs["OrderedQueueUrl"],
            outputs["RetryQueueUrl"],
            outputs["CaptureQueueUrl"],
        ]
        self._sqs = boto3.client("sqs")
        self._secrets = boto3.client("secretsmanager")

    def apply(self, routes: dict[str, Json]) -> None:
        config = self.folder / "nixie.toml"
        config.write_text(tomli_w.dumps({"routes": routes}))
        nixie("config", "apply", str(config))

    def send(self, name: str, file: Path) -> None:
        nixie("send", "--type", name, "--id", name, str(file))

    def records(self) -> dict[str, Json]:
        return {record["id"]: record for record in nixie("list", "state:any")}

    def errors(self) -> dict[str, str]:
        """The latest error of each route that has had one."""
        return {route["name"]: route["latest_error"] for route in nixie("routes") if route["latest_error"]}

    def put_secret(self, name: str, value: str | Json) -> str:
        name, text = f"nixie/{name}", value if isinstance(value, str) else json.dumps(value)
        try:
            self._secrets.create_secret(Name=name, SecretString=text)
        except self._secrets.exceptions.ResourceExistsException:
            self._secrets.put_secret_value(SecretId=name, SecretString=text)
        return name

    def is_idle(self) -> bool:
        # In the order that a message moves, so that none slips between the two readings.
        for queue in self._queues:
            attributes = self._sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["All"])["Attributes"]
            if any(int(count) for name, count in attributes.items() if name.startswith("ApproximateNumberOf")):
                return False
        return True


def nixie(*arguments: str) -> list[Json]:
    done = subprocess.run(["nixie", "--json", *arguments], capture_output=True, text=True, timeout=60, check=False)
    if done.returncode:
        raise RuntimeError(f"nixie {' '.join(arguments)} failed: {done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines()]
