//! The web service. It applies whatever it accepts, as often as it is sent, unless the address honours keys.

use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use nixie_core::content::Bytes;
use nixie_core::reply::Reply;
use nixie_core::request::Request;
use nixie_core::time::Time;
use nixie_engine::memory::MemoryStack;
use nixie_engine::ports::{Http, NoReply, Response};
use parking_lot::Mutex;

use super::journal::{Answer, Post};
use super::letter::{Operation, number_in};
use super::report::{Breach, Reached};
use super::routes::{SECRET, operation};
use super::scene::Scene;
use super::weather::MILLISECOND;
use super::wire::Wire;

/// What every token starts with.
pub const TOKEN: &str = "t0ps3cret";

#[derive(Default)]
pub struct Partner {
    token: AtomicUsize,
    /// Until when it is down, and the status that it then gives. With none, it refuses connections.
    pub outage: Mutex<(Time, Option<u16>)>,
}

impl Partner {
    pub fn new(stack: &MemoryStack) -> Partner {
        let partner = Partner::default();
        partner.publish_token(stack);
        partner
    }

    /// The old token is refused from now on. Secrets Manager has the new one only once it is published.
    pub fn rotate_token(&self) {
        self.token.fetch_add(1, Ordering::Relaxed);
    }

    pub fn publish_token(&self, stack: &MemoryStack) {
        stack.secrets.set(SECRET, &self.token());
    }

    fn token(&self) -> String {
        format!("{TOKEN}-{}", self.token.load(Ordering::Relaxed))
    }
}

/// The status of a call that never gets its reply.
const SILENCE: u16 = 0;

#[async_trait]
impl Http for Wire {
    async fn call(&self, request: Request) -> Result<Response, NoReply> {
        let scene = &self.scene;
        scene.journal().report.http_calls += 1;
        let (until, outage) = *scene.partner.outage.lock();
        let outage = (until > scene.now()).then_some(outage);
        if outage == Some(None) {
            return Err(NoReply { may_have_landed: false, message: "Cannot connect".into() });
        }
        let (status, body) = take(scene, &request, outage.flatten());
        let longest = if scene.strikes(0.2) { request.timeout } else { request.timeout.min(MILLISECOND * 300) };
        scene.pause(longest / 20, longest).await;
        if scene.strikes(scene.weather.crash * 2.0) {
            scene.reach(Reached::CrashInMidCall);
            return self.die().await;
        }
        if status == SILENCE {
            return Err(NoReply { may_have_landed: true, message: "The connection was reset".into() });
        }
        let retry_after = (status == 429).then(|| scene.chance.pick(&["1", "1", "40", "3600"]).to_owned());
        Ok(Response { reply: Reply { status, body: Bytes(body.into()), ..Reply::default() }, retry_after })
    }
}

fn take(scene: &Scene, request: &Request, outage: Option<u16>) -> (u16, String) {
    let operation = request.url.rsplit('/').next().and_then(operation).filter(|_| request.method != "HEAD");
    let Some(operation) = operation else { return (outage.unwrap_or(200), "{}".into()) };
    let mut journal = scene.journal();
    let Some(number) = number_in(&request.body, "letter") else {
        journal.breaches.push((Breach::Corrupted, format!("the service received {}", request.body)));
        return (400, String::new());
    };
    if operation == Operation::Close && request.header("Case") != Some(&format!("c{number}")) {
        journal
            .breaches
            .push((Breach::Corrupted, format!("letter {number} closed the case {:?}", request.header("Case"))));
    }
    let (key, keyed) = (request.header("Idempotency-Key").unwrap_or_default(), request.url.contains("/keyed/"));
    let login = request.header("Authorization");
    let known = keyed && journal.posts[number].iter().any(|post| post.applied && post.keyed && post.key == key);
    let taken =
        journal.letters[number].taken && operation == Operation::Store && number_in(&request.body, "record") == Some(0);

    let unclear = || scene.chance.pick(&[500, 502, 504, 302, SILENCE, SILENCE]);
    let (status, applied) = match outage {
        Some(status) => (status, false),
        None if login.is_some_and(|login| !login.ends_with(&scene.partner.token())) => (401, false),
        None if scene.strikes(scene.weather.busy) => (scene.chance.pick(&[408, 429, 503, 503]), false),
        None if scene.strikes(scene.weather.unclear) => (unclear(), !known && !taken && scene.chance.hits(0.6)),
        None if known => {
            journal.reach(Reached::RepeatAbsorbedByKey);
            (200, false)
        }
        None if taken || scene.strikes(0.02) => (409, false),
        None => (200, true),
    };
    let result = match status {
        200 => Answer::Accepted,
        409 => Answer::Rejected,
        401 | 408 | 429 | 503 => Answer::Busy,
        _ => Answer::Unclear,
    };
    scene.trace(format_args!("POST {} letter='{number}' key {key}: {status}, applied: {applied}", request.url));
    let tick = journal.tick(scene.now(), key);
    journal.posts[number].push(Post {
        tick,
        operation,
        key: key.into(),
        keyed,
        body: request.body.clone(),
        result,
        applied,
    });
    match login {
        _ if result == Answer::Accepted => (status, format!(r#"{{"case":"c{number}"}}"#)),
        Some(login) => {
            journal.reach(Reached::EchoedSecret);
            (status, format!(r#"{{"message":"Not for {login}"}}"#))
        }
        // The last two characters are ones that SQS refuses.
        None if scene.chance.hits(0.2) => (status, "No \u{1}\u{ffff}".into()),
        None => (status, r#"{"message":"No"}"#.into()),
    }
}
