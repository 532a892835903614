// Load the record, edit its body, write the revision with its history, and enqueue it.
import { DynamoDBClient, GetItemCommand, TransactWriteItemsCommand } from "@aws-sdk/client-dynamodb";
import { SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import { serve } from "./runtime";

const table = new DynamoDBClient();
const queues = new SQSClient({ useQueueUrlAsEndpoint: false });
const TableName = process.env.NIXIE_TABLE;

async function read(id: string) {
  const { Item } = await table.send(new GetItemCommand({ TableName, Key: { id: { S: id } }, ConsistentRead: true }));
  return Item!.data.S!;
}

serve(async (record) => {
  const { target, set } = JSON.parse(record.body);
  const [summary, before] = await Promise.all([read(`${target.id}#summary`), read(`${target.id}#body`)]);
  const body = before.replace(/RepeatKey="\d+"/, `RepeatKey="${set[0].value}"`);
  const TransactItems = Object.entries({ summary, body2: body, history2: record.body }).map(([part, data]) => ({
    Put: { TableName, Item: { id: { S: `${target.id}#${part}` }, data: { S: data } } },
  }));
  await table.send(new TransactWriteItemsCommand({ TransactItems }));
  await queues.send(new SendMessageCommand({ QueueUrl: process.env.NIXIE_SEND_QUEUE_URL, MessageBody: target.id }));
});
