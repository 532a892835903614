// The least that a Lambda runtime can do. AWS's own client does more, so this favours the peer.
import http from "node:http";
import https from "node:https";
import { BatchProcessor, EventType, processPartialResponse } from "@aws-lambda-powertools/batch";

type Reply = { status: number; headers: http.IncomingHttpHeaders; body: string };

// node:http, because fetch costs more both to load and to call.
export function call(url: string, body?: string): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const client = url.startsWith("https") ? https : http;
    const request = client.request(url, { method: body === undefined ? "GET" : "POST" }, (response) => {
      const chunks: Buffer[] = [];
      response.on("data", (chunk) => chunks.push(chunk));
      response.on("end", () =>
        resolve({ status: response.statusCode!, headers: response.headers, body: Buffer.concat(chunks).toString() }),
      );
    });
    request.on("error", reject).end(body);
  });
}

export async function serve(handle: (record: any) => Promise<unknown>, begin = (_context: any) => {}) {
  const api = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation`;
  const processor = new BatchProcessor(EventType.SQS);
  for (;;) {
    const { headers, body } = await call(`${api}/next`);
    const context: any = { getRemainingTimeInMillis: () => Number(headers["lambda-runtime-deadline-ms"]) - Date.now() };
    begin(context);
    const answer = await processPartialResponse(JSON.parse(body), handle, processor, { context });
    await call(`${api}/${headers["lambda-runtime-aws-request-id"]}/response`, JSON.stringify(answer));
  }
}
