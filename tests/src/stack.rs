//! A stack of a test's own on the local emulator, and the real `nixie` to drive it with.
//!
//! On MiniStack it is the real template with the real functions. With NIXIE_TEST_POLLER set there is no Lambda: tests take
//! turns on one set of resources, and the engine's poller drives the handlers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_sqs::types::QueueAttributeName;
use nixie_adapters::http::WebClient;
use nixie_adapters::secrets::SecretsManager;
use nixie_adapters::{Resources, aws_loader};
use nixie_core::time::MINUTE;
use nixie_core::wire::message::{Message, Received};
use nixie_engine::operator::Operator;
use nixie_engine::ports::Ports;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::JoinSet;

use crate::service::Service;
use crate::world::until;

/// Generous, because a busy machine is no reason to fail.
pub const PATIENCE: Duration = MINUTE.saturating_mul(5);

static TURNS: Mutex<()> = Mutex::const_new(());

pub struct Stack {
    pub name: String,
    pub outputs: BTreeMap<String, String>,
    pub aws: SdkConfig,
    pub ports: Ports,
    pub operator: Operator,
    pub service: Service,
    pub service_url: String,
    /// More environment for `nixie`.
    pub environment: Vec<(&'static str, String)>,
    folder: tempfile::TempDir,
    _poller: Option<(JoinSet<()>, MutexGuard<'static, ()>)>,
}

/// What a run of `nixie` gave.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn fails(self, code: i32, words: &str) {
        assert!(self.code == code && self.stderr.contains(words), "wanted exit {code} and \"{words}\": {self:?}");
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A program that was built beside this one.
pub fn built(name: &str) -> PathBuf {
    let found =
        std::env::current_exe().unwrap().ancestors().map(|folder| folder.join(name)).find(|path| path.is_file());
    found.expect("run `cargo build --workspace` first")
}

/// It never has a terminal.
pub fn nixie_command(arguments: &[&str]) -> Command {
    let mut command = Command::new(built("nixie"));
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

pub async fn run(mut command: Command) -> Ran {
    let output = tokio::time::timeout(PATIENCE * 3, command.output()).await.expect("the command ends").unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Stack {
    pub async fn new(name: &str) -> Stack {
        Stack::deploy(name, "", &[]).await
    }

    /// `endpoints` are other AWS endpoints for the functions, and `parameters` are the template's.
    pub async fn deploy(name: &str, endpoints: &str, parameters: &[&str]) -> Stack {
        let endpoint = std::env::var("AWS_ENDPOINT_URL").unwrap_or_default();
        assert!(
            endpoint.starts_with("http://127.0.0.1:"),
            "these tests need the local stack: run them with `make test`"
        );
        let name = format!("{name}-{:04x}", fastrand::u16(..));
        let aws = aws_loader().load().await;
        let (outputs, resources, turn) = if std::env::var_os("NIXIE_TEST_POLLER").is_some() {
            (BTreeMap::new(), Resources::from_environment().unwrap(), Some(TURNS.lock().await))
        } else {
            let mut deploy = Command::new(repository().join("infra/local/stack.sh"));
            deploy.args(["deploy", &name]).args(parameters).env("NIXIE_LOCAL_ENDPOINTS", endpoints);
            let outputs: BTreeMap<String, String> = serde_json::from_str(&run(deploy).await.ok()).unwrap();
            let resources = Resources::find(|output, _| outputs.get(output).cloned().ok_or(output)).unwrap();
            (outputs, resources, None)
        };
        let ports = resources.ports(&aws);
        let start_poller = || {
            nixie_memory::poller::start(&ports, Arc::new(SecretsManager::new(&aws)), Arc::new(WebClient::default()), 2)
        };
        let service = Service::default();
        Stack {
            _poller: turn.map(|turn| (start_poller(), turn)),
            operator: Operator::new(ports.clone()),
            service_url: service.listen().await,
            environment: Vec::new(),
            folder: tempfile::tempdir().unwrap(),
            name,
            outputs,
            aws,
            ports,
            service,
        }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = nixie_command(arguments);
        command.env("NIXIE_STACK", &self.name).envs(self.environment.clone()).current_dir(self.folder.path());
        command
    }

    pub async fn nixie(&self, arguments: &[&str]) -> Ran {
        run(self.command(arguments)).await
    }

    /// Writes a file where `nixie` runs, and gives its name back.
    pub fn file<'a>(&self, name: &'a str, contents: impl AsRef<[u8]>) -> &'a str {
        std::fs::write(self.folder.path().join(name), contents).unwrap();
        name
    }

    /// `http://service` stands for the scripted service.
    pub async fn configure(&self, config: &str) {
        self.nixie(&["config", "apply", self.file("nixie.toml", config.replace("http://service", &self.service_url))])
            .await
            .ok();
    }

    pub async fn send(&self, message_type: &str, body: &str) -> String {
        self.nixie(&["send", "--type", message_type, self.file("message", body)]).await.ok().trim().to_owned()
    }

    /// What `nixie show --json` gives once the record is in this state.
    pub async fn reaches(&self, id: &str, state: &str) -> Value {
        let there = async || self.operator.record(id).await.ok().filter(|record| record.summary.state.name() == state);
        until(&format!("{id} is {state}"), PATIENCE, there).await;
        self.nixie(&["show", id, "--json"]).await.json().remove(0)
    }

    /// Waits until the query matches exactly so many, and gives their ids.
    pub async fn lists(&self, query: &str, count: usize) -> Vec<String> {
        let enough =
            async || Some(crate::world::list(&self.operator, query).await).filter(|found| found.len() == count);
        until(&format!("{count} records match {query}"), PATIENCE, enough)
            .await
            .iter()
            .map(|summary| summary.id.to_string())
            .collect()
    }

    pub async fn is_empty(&self, url: &str) -> bool {
        let info = self.ports.queues.describe(url).await.unwrap();
        info.visible + info.hidden == 0
    }

    pub async fn settle(&self) {
        let empty = async || {
            for url in self.ports.urls.all() {
                self.is_empty(url).await.then_some(())?;
            }
            Some(())
        };
        until("nixie's queues are empty", PATIENCE * 6, empty).await;
    }

    /// Gives its URL. The name is made unique, and keeps any `.fifo`.
    pub async fn create_queue(&self, name: &str) -> String {
        let request = aws_sdk_sqs::Client::new(&self.aws).create_queue().queue_name(format!("{}-{name}", self.name));
        let request = request
            .attributes(QueueAttributeName::VisibilityTimeout, "60")
            .attributes(QueueAttributeName::MessageRetentionPeriod, "1209600");
        let request =
            if name.ends_with(".fifo") { request.attributes(QueueAttributeName::FifoQueue, "true") } else { request };
        request.send().await.unwrap().queue_url.unwrap()
    }

    pub async fn enqueue(&self, url: &str, messages: &[Message]) {
        for batch in messages.chunks(if messages.iter().any(|message| message.size() > 100_000) { 1 } else { 10 }) {
            self.ports.queues.send(url, batch).await.unwrap().into_iter().for_each(|sent| drop(sent.unwrap()));
        }
    }

    /// Receives and deletes so many messages.
    pub async fn take(&self, url: &str, count: usize) -> Vec<Received> {
        let mut taken = Vec::new();
        until(&format!("{count} messages arrive"), PATIENCE, async || {
            let batch = self.ports.queues.receive(url, Duration::ZERO, None).await.unwrap();
            if !batch.is_empty() {
                self.ports
                    .queues
                    .delete(url, &batch.iter().map(|each| each.receipt_handle.clone()).collect::<Vec<_>>())
                    .await
                    .unwrap();
            }
            taken.extend(batch);
            (taken.len() >= count).then_some(())
        })
        .await;
        taken
    }

    /// Gives the secret's name.
    pub async fn set_secret(&self, value: &str) -> String {
        let (client, name) = (aws_sdk_secretsmanager::Client::new(&self.aws), format!("nixie/{}", self.name));
        if client.put_secret_value().secret_id(&name).secret_string(value).send().await.is_err() {
            client.create_secret().name(&name).secret_string(value).send().await.unwrap();
        }
        name
    }

    /// Any other AWS call, as the administrator, through the local stack's boto3.
    pub async fn call(&self, service: &str, operation: &str, arguments: Value) -> Value {
        let script = "import boto3, json, sys; s, o, a = json.loads(sys.argv[1]); print(json.dumps(getattr(boto3.client(s), o)(**a), default=str))";
        let mut python = Command::new(repository().join(".local/tools/stack/bin/python"));
        python.args(["-c", script, &json!([service, operation, arguments]).to_string()]);
        run(python).await.json().remove(0)
    }

    pub fn log(&self, function: &str) -> String {
        let folder = PathBuf::from(std::env::var("NIXIE_LOCAL_DIR").unwrap());
        std::fs::read_to_string(folder.join(format!("logs/{}-{function}.log", self.name))).unwrap()
    }

    /// Kills this stack's instances of the function, and says how many there were.
    pub async fn kill(&self, function: &str) -> usize {
        let mut ps = Command::new("ps");
        ps.args(["axeww", "-o", "pid=,command="]);
        let (processes, name) = (run(ps).await.ok(), format!("AWS_LAMBDA_FUNCTION_NAME={}-{function}", self.name));
        let instances = processes.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let mut killed = 0;
        for words in
            instances.filter(|words| words.len() > 1 && words[1].ends_with("/bootstrap") && words.contains(&&*name))
        {
            let mut kill = Command::new("kill");
            kill.args(["-KILL", words[0]]);
            killed += usize::from(run(kill).await.code == 0);
        }
        killed
    }
}
