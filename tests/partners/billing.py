"""A Celery application, whose one task fails on a quantity that is no number."""

import os
from pathlib import Path

from celery import Celery

app = Celery(broker=os.environ["AWS_ENDPOINT_URL"].replace("http://", "sqs://"))
app.conf.update(
    task_default_queue="billing",
    # So that a failure stays in the queue, for its redrive policy.
    task_acks_late=True,
    task_acks_on_failure_or_timeout=False,
    broker_transport_options={
        "region": os.environ["AWS_REGION"],
        "is_secure": False,
        "wait_time_seconds": 1,
        "predefined_queues": {"billing": {"url": os.environ["BILLING_QUEUE"]}},
    },
)


def charge(order: str, *, quantity: int) -> None:
    line = f"{order} {quantity + 0}\n"
    with Path(os.environ["BILLING_LOG"]).open("a", encoding="utf-8") as log:
        log.write(line)


task = app.task(charge, name="billing.charge")
