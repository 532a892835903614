"""Creates the template's queues, bucket and table without CloudFormation, and prints the functions' environment.

LocalStack cannot deploy the template without Docker.
"""

import shlex
from typing import Any

import boto3

import templates

STACK = "nixie-localstack"


def resolve(value: Any, references: dict[str, Any]) -> Any:
    """Evaluates a property with every optional feature off. None stands for no value."""
    match value:
        case {"Ref": name}:
            return references[name]
        case {"Fn::If": [_, _, otherwise]}:
            return resolve(otherwise, references)
        case dict():
            resolved = {key: resolve(item, references) for key, item in value.items()}
            return {key: item for key, item in resolved.items() if item is not None}
        case _:
            return value


def create_queue(name: str, properties: dict[str, Any]) -> str:
    attributes = {key: str(value).lower() for key, value in properties.items()}
    name += ".fifo" if properties.get("FifoQueue") else ""
    return str(boto3.client("sqs").create_queue(QueueName=name, Attributes=attributes)["QueueUrl"])


def create_bucket(name: str, properties: dict[str, Any]) -> str:
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket=name)
    s3.put_bucket_versioning(Bucket=name, VersioningConfiguration=properties["VersioningConfiguration"])
    return name


def create_table(name: str, properties: dict[str, Any]) -> str:
    dynamodb = boto3.client("dynamodb")
    shape = ("AttributeDefinitions", "BillingMode", "GlobalSecondaryIndexes", "KeySchema")
    dynamodb.create_table(TableName=name, **{key: properties[key] for key in shape})
    dynamodb.get_waiter("table_exists").wait(TableName=name, WaiterConfig={"Delay": 1})
    dynamodb.update_time_to_live(TableName=name, TimeToLiveSpecification=properties["TimeToLiveSpecification"])
    return name


def main() -> None:
    template = templates.load("template.yaml")
    references = {name: parameter["Default"] for name, parameter in template["Parameters"].items()}
    references |= {"AWS::StackName": STACK, "AWS::NoValue": None, "QueueVisibilityTimeout": 40}
    creators = {"AWS::SQS::Queue": create_queue, "AWS::S3::Bucket": create_bucket, "AWS::DynamoDB::Table": create_table}
    for name, resource in template["Resources"].items():
        if create := creators.get(resource["Type"]):
            references[name] = create(f"{STACK}-{name.lower()}", resolve(resource["Properties"], references))
    for name, value in resolve(template["Globals"]["Function"]["Environment"]["Variables"], references).items():
        print(f"export {name}={shlex.quote(value)}")


if __name__ == "__main__":
    main()
