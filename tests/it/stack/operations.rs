//! Mistakes, permissions and `nixie doctor`.

use nixie_core::wire::message::Message;
use nixie_tests::service::answer;
use nixie_tests::stack::{PATIENCE, Stack};
use nixie_tests::world::{ROUTE, until};
use serde_json::json;

use crate::engine::noise;

#[tokio::test]
async fn a_message_with_no_record_is_accounted_for_from_an_outage_to_its_delivery() {
    let stack = Stack::new("accounted").await;
    stack.configure(&format!("{ROUTE}retries = {{ first_delay = '1s', max_delay = '1s' }}")).await;
    stack.service.always(answer(429, ""));
    let id = stack.send("T", "x").await;
    let is_counted = async || (stack.nixie(&["routes", "--json"]).await.json()[0]["retrying"] == 1).then_some(());
    until("it is counted as retrying", PATIENCE, is_counted).await;
    let state = async || stack.nixie(&["show", &id, "--json"]).await.json()[0]["state"].clone();
    assert_eq!(state().await, "retrying");
    stack.service.always(answer(200, ""));
    until("it is delivered", PATIENCE, async || (state().await == "delivered").then_some(())).await;
    stack.nixie(&["routes", "--check"]).await.ok();
    stack.nixie(&["show", "another"]).await.fails(1, "in the last 30d");
}

#[tokio::test]
async fn each_mistake_gets_a_clear_error_or_a_record() {
    let stack = Stack::new("mistakes").await;
    stack.nixie(&["config", "show"]).await.fails(1, "no config yet");
    stack.configure(ROUTE).await;
    stack
        .nixie(&["config", "apply", stack.file("bad.toml", "retension = \"1y\"")])
        .await
        .fails(1, "did you mean `retention`?");
    assert!(stack.nixie(&["config", "show"]).await.ok().starts_with("[routes.main]"));
    stack.nixie(&["list", "--stack", "absent"]).await.fails(1, "there is no stack absent in us-east-1");
    stack.nixie(&["config", "apply", stack.file("empty.toml", "\r\n")]).await.fails(1, "empty.toml is empty");
    stack
        .nixie(&["import", &stack.create_queue("dead").await, "--return-to", "absent", "--yes"])
        .await
        .fails(1, "nothing was imported");
    stack.nixie(&["show", "absent"]).await.fails(1, "cannot show absent: there is no such record");
    stack.nixie(&["resend", "absent", "--yes"]).await.fails(1, "cannot resend absent: there is no such record");
    stack.nixie(&["archive", "--query", "", "--yes"]).await.fails(2, "the query is empty");
    stack.nixie(&["list", "since:2h stauts:409"]).await.fails(2, "\n  since:2h stauts:409\n           ^");
    stack.nixie(&["import", &stack.ports.urls.send, "--yes"]).await.fails(1, "one of nixie's own queues");

    let files = [stack.file("good", "fine"), stack.file("bad", "a\n\u{1}")];
    stack
        .nixie(&["send", "--type", "T", files[0], files[1]])
        .await
        .fails(1, "nothing was sent, because SQS would refuse bad: line 2");
    let id = stack.send("Unheard", "x").await;
    assert_eq!(stack.reaches(&id, "failed").await["reason"], "No route takes the message type Unheard");
    stack.nixie(&["confirm", &id, "--delivered"]).await.fails(1, "add --yes");
    stack.nixie(&["archive", &id, "--yes", "--read-only"]).await.fails(1, "read-only mode");
    assert_eq!(stack.service.count(), 0);

    stack.enqueue(&stack.ports.urls.capture, &[Message::new("junk")]).await;
    let kept =
        until("it is in quarantine", PATIENCE, async || stack.nixie(&["quarantine", "--json"]).await.json().pop())
            .await;
    assert_eq!(stack.nixie(&["quarantine", "show", kept["key"].as_str().unwrap()]).await.ok(), "junk");
    stack.nixie(&["quarantine", "restore", "--all"]).await.fails(1, "not in nixie's format");
    stack.nixie(&["quarantine", "discard", kept["key"].as_str().unwrap(), "--reason", "A test message"]).await.ok();
    assert!(
        stack.nixie(&["quarantine"]).await.ok().is_empty()
            && stack.nixie(&["log"]).await.ok().contains("A test message")
    );
}

/// From here on, `nixie` runs as a new user who has only this policy. Gives that user's keys.
async fn sign_in(stack: &mut Stack, policy: &str) -> aws_sdk_sqs::config::Credentials {
    let user = format!("{}-{policy}", stack.name);
    stack.call("iam", "create_user", json!({ "UserName": user })).await;
    stack
        .call(
            "iam",
            "attach_user_policy",
            json!({ "UserName": user, "PolicyArn": stack.outputs[&format!("{policy}PolicyArn")] }),
        )
        .await;
    let created = stack.call("iam", "create_access_key", json!({ "UserName": user })).await;
    let [id, secret] =
        ["AccessKeyId", "SecretAccessKey"].map(|member| created["AccessKey"][member].as_str().unwrap().to_owned());
    stack.environment = vec![("AWS_ACCESS_KEY_ID", id.clone()), ("AWS_SECRET_ACCESS_KEY", secret.clone())];
    aws_sdk_sqs::config::Credentials::new(id, secret, None, None, "test")
}

#[tokio::test]
async fn each_policy_allows_its_own_work_and_no_more() {
    let mut stack = Stack::new("policies").await;
    stack.service.always(answer(504, ""));
    let secret = stack.set_secret("token").await;
    sign_in(&mut stack, "Administrator").await;
    stack.configure(ROUTE).await;
    stack.nixie(&["doctor"]).await.ok();

    sign_in(&mut stack, "Producer").await;
    let id = stack.send("T", &format!("x{}", noise(100_000))).await;
    stack.nixie(&["list"]).await.fails(1, "Ask an administrator");

    sign_in(&mut stack, "Viewer").await;
    stack.reaches(&id, "unknown").await;
    for reading in [
        &["list", "body:x"][..],
        &["groups"],
        &["show", &id, "--body"],
        &["export"],
        &["jobs"],
        &["routes"],
        &["quarantine"],
        &["log"],
    ] {
        stack.nixie(reading).await.ok();
    }
    let apply = ["config", "apply", stack.file("other.toml", "retention = \"1y\"")];
    for writing in
        [&["archive", &id, "--yes"][..], &["routes", "pause", "main"], &["send", "--type", "T", "message"], &apply]
    {
        stack.nixie(writing).await.fails(1, "Ask an administrator");
    }

    let keys = sign_in(&mut stack, "Operator").await;
    stack.service.always(answer(200, ""));
    let large_edit = stack.file("edit", format!("y{}", noise(200_000)));
    for acting in [
        &["note", &id, "--text", "Asked the site"][..],
        &["confirm", &id, "--not-delivered"],
        &["archive", "--query", "state:open", "--yes"],
        &["restore", &id],
        &["routes", "pause", "main"],
        &["routes", "resume", "main"],
        &["resend", &id, "--body-file", large_edit, "--yes", "--wait"],
    ] {
        stack.nixie(acting).await.ok();
    }
    assert!(stack.reaches(&id, "resolved").await["history"][1]["actor_name"].as_str().unwrap().ends_with("-Operator"));
    stack.nixie(&apply).await.fails(1, "Ask an administrator");
    let as_operator = nixie_adapters::aws_loader().credentials_provider(keys).load().await;
    let denied = aws_sdk_secretsmanager::Client::new(&as_operator)
        .get_secret_value()
        .secret_id(secret)
        .send()
        .await
        .unwrap_err();
    assert_eq!(nixie_adapters::fault::fault(denied).kind, nixie_engine::fault::FaultKind::Denied);
}

#[tokio::test]
async fn doctor_finds_each_setting_that_would_lose_messages() {
    let stack = Stack::new("doctor").await;
    let (urls, elsewhere) = (&stack.ports.urls, stack.create_queue("elsewhere").await);
    let auth = |route: &str, secret: &str| {
        format!(
            "[routes.{route}]\ntypes = [\"{route}\"]\nurl = \"http://service/\"\nauth = {{ kind = \"bearer\", secret = \"{secret}\" }}\n"
        )
    };
    stack.call("secretsmanager", "create_secret", json!({ "Name": stack.name, "SecretString": "x" })).await;
    stack
        .configure(&format!("{}{}timeout = \"2m\"", auth("missing", "nixie/absent"), auth("denied", &stack.name)))
        .await;
    let redrive = json!({ "deadLetterTargetArn": stack.ports.queues.describe(&elsewhere).await.unwrap().arn, "maxReceiveCount": 5 });
    let attributes =
        json!({ "RedrivePolicy": redrive.to_string(), "MessageRetentionPeriod": "345600", "VisibilityTimeout": "10" });
    stack.call("sqs", "set_queue_attributes", json!({ "QueueUrl": urls.send, "Attributes": attributes })).await;
    let mappings = stack
        .call("lambda", "list_event_source_mappings", json!({ "FunctionName": stack.outputs["CaptureFunctionName"] }))
        .await;
    let filter = json!({ "Filters": [{ "Pattern": "{\"body\":{\"check\":[{\"exists\":true}]}}" }] });
    let spoiled = json!({ "UUID": mappings["EventSourceMappings"][0]["UUID"], "FunctionResponseTypes": [], "FilterCriteria": filter });
    stack.call("lambda", "update_event_source_mapping", spoiled).await;

    let ran = stack.nixie(&["doctor"]).await;
    let problems: Vec<_> = ran.stdout.lines().filter(|line| line.starts_with("PROBLEM")).collect();
    for words in [
        "has a redrive policy",
        "retention of only 4d",
        "visibility timeout of 10s",
        "lacks ReportBatchItemFailures",
        "has a filter",
        "route missing: cannot read the secret nixie/absent",
        "route denied: cannot read the secret",
        "gives route denied a timeout of 120s",
    ] {
        assert!(problems.iter().any(|line| line.contains(words)), "{words}: {ran:?}");
    }
    assert_eq!((ran.code, ran.stdout.matches("Fix: ").count()), (1, problems.len()));
}
