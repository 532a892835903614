"""Reads and decodes every open summary with boto3: a process for each core, and a thread for each shard."""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import boto3
from botocore.config import Config

SHARDS = 16
PAGE = 2000


def read_shards(shards: range) -> int:
    table = boto3.client("dynamodb", config=Config(max_pool_connections=SHARDS, parameter_validation=False))

    def read(shard: int) -> int:
        pages = table.get_paginator("query").paginate(
            TableName=sys.argv[1],
            IndexName="changes",
            KeyConditionExpression="changes_pk = :shard",
            ExpressionAttributeValues={":shard": {"S": f"open#{shard}"}},
            PaginationConfig={"PageSize": PAGE},
        )
        return sum(len([json.loads(item["data"]["S"]) for item in page["Items"]]) for page in pages)

    with ThreadPoolExecutor(len(shards)) as threads:
        return sum(threads.map(read, shards))


if __name__ == "__main__":
    cores = min(os.cpu_count() or 1, SHARDS)
    with ProcessPoolExecutor(cores) as processes:
        print(sum(processes.map(read_shards, [range(core, SHARDS, cores) for core in range(cores)])))
