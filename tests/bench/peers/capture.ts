// Store the summary, the body and the history together.
import { DynamoDBClient, TransactWriteItemsCommand } from "@aws-sdk/client-dynamodb";
import { serve } from "./runtime";

const table = new DynamoDBClient();

serve(async (record) => {
  const { id, ending, arrival, calls } = JSON.parse(record.body);
  const parts = { summary: JSON.stringify(ending), body: arrival.body.text, history: JSON.stringify(calls) };
  const TransactItems = Object.entries(parts).map(([part, data]) => ({
    Put: {
      TableName: process.env.NIXIE_TABLE,
      Item: { id: { S: `${id}#${part}` }, data: { S: data } },
      ConditionExpression: "attribute_not_exists(id)",
    },
  }));
  await table.send(new TransactWriteItemsCommand({ TransactItems }));
});
