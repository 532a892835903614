//! A stack whose table is on dynoxide, and a way to it with distance added.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use nixie_adapters::table::DynamoTable;
use nixie_engine::operator::Operator;
use nixie_tests::proxy::{self, Treatment};
use nixie_tests::stack::{Stack, repository};
use serde_json::{Value, json};

pub const LATENCY: Duration = Duration::from_millis(20);

pub fn tool(path: &str) -> PathBuf {
    repository().join(".local/tools").join(path)
}

pub fn peer_script(name: &str) -> PathBuf {
    repository().join("tests/bench/peers").join(name)
}

pub struct Rig {
    pub stack: Stack,
    pub emulator: String,
    pub dynoxide: String,
    /// Requests that have come the far way.
    pub requests: Arc<AtomicUsize>,
}

impl Rig {
    /// The stack's `nixie` goes the far way, and its functions and `operator` do not.
    pub async fn new(name: &str) -> Rig {
        let [emulator, dynoxide] =
            ["AWS_ENDPOINT_URL", "NIXIE_BENCH_DYNOXIDE"].map(|name| std::env::var(name).expect("run `make bench`"));
        let stack = Stack::deploy(name, &format!("DYNAMODB={dynoxide}"), &[]).await;
        let mut rig = Rig { stack, emulator, dynoxide, requests: Arc::default() };
        let table = rig.stack.outputs["TableName"].clone();
        let described = rig.stack.call("dynamodb", "describe_table", json!({ "TableName": table })).await;
        let shape = &described["Table"];
        let index = |index: &Value| json!({ "IndexName": index["IndexName"], "KeySchema": index["KeySchema"], "Projection": index["Projection"] });
        let indexes: Vec<_> = shape["GlobalSecondaryIndexes"].as_array().unwrap().iter().map(index).collect();
        rig.create_table(json!({
            "TableName": table, "KeySchema": shape["KeySchema"], "AttributeDefinitions": shape["AttributeDefinitions"], "GlobalSecondaryIndexes": indexes,
        }))
        .await;

        let aws = nixie_adapters::aws_loader().endpoint_url(&rig.dynoxide).load().await;
        rig.stack.ports.table = Arc::new(DynamoTable::new(&aws, &table));
        rig.stack.operator = Operator::new(rig.stack.ports.clone());
        rig.stack.environment = vec![
            ("AWS_ENDPOINT_URL", rig.far(&rig.emulator).await),
            ("AWS_ENDPOINT_URL_DYNAMODB", rig.far(&rig.dynoxide).await),
        ];
        rig.stack.configure(&nixie_sample::story::config("http://service")).await;
        rig
    }

    pub async fn create_table(&self, mut shape: Value) {
        shape["BillingMode"] = "PAY_PER_REQUEST".into();
        let request =
            reqwest::Client::new().post(&self.dynoxide).header("X-Amz-Target", "DynamoDB_20120810.CreateTable");
        let request =
            request.header("Content-Type", "application/x-amz-json-1.0").header("X-Amz-Date", "20270101T000000Z");
        let signed = "AWS4-HMAC-SHA256 Credential=test/20270101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0";
        let reply = request.header("Authorization", signed).body(shape.to_string()).send().await.unwrap();
        assert!(reply.status().is_success(), "{}", reply.text().await.unwrap());
    }

    async fn far(&self, url: &str) -> String {
        let requests = self.requests.clone();
        proxy::start(url, move |_| {
            requests.fetch_add(1, Ordering::Relaxed);
            Treatment::Delay(LATENCY)
        })
        .await
    }
}
