// Claim, POST, record.
import { IdempotencyConfig, makeIdempotent } from "@aws-lambda-powertools/idempotency";
import { DynamoDBPersistenceLayer } from "@aws-lambda-powertools/idempotency/dynamodb";
import { call, serve } from "./runtime";

const persistenceStore = new DynamoDBPersistenceLayer({
  tableName: process.env.NIXIE_TABLE!,
  keyAttr: "id",
});
const config = new IdempotencyConfig({ eventKeyJmesPath: "messageId" });

async function post(record: any) {
  const { status } = await call(process.env.SERVICE_URL!, record.body);
  if (status >= 300) throw new Error(`HTTP ${status}`);
  return status;
}

serve(makeIdempotent(post, { persistenceStore, config }), (context) => config.registerLambdaContext(context));
