// replay-aws-dlq has no endpoint option, so it is given a client that points at loopback.
import { SQS } from "aws-sdk";
import { redrive } from "replay-aws-dlq";

const [endpoint, from, to] = process.argv.slice(2);
redrive({ from, to, options: { sqs: new SQS({ endpoint }) } });
