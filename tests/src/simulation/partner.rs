//! The web service. It applies whatever it accepts, as often as it is sent, unless the address honours keys.

use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use nixie_core::destination::http::reply::{Reply, Response};
use nixie_core::destination::http::request::Request;
use nixie_core::time::{DAY, MINUTE, Time};
use nixie_core::wire::content::Bytes;
use nixie_engine::ports::{Http, NoReply};
use nixie_memory::MemoryStack;
use parking_lot::Mutex;

use super::journal::{Answer, Post};
use super::letter::{LATIN_DECLARATION, Operation, number_in, quoted};
use super::report::{Breach, Reached};
use super::routes::{SECRET, operation};
use super::weather::{MILLISECOND, SECOND};
use super::wire::Wire;

/// What every token starts with.
pub const TOKEN: &str = "t0ps3cret";

/// The service forgets a key after this.
pub const KEY_LIFETIME: std::time::Duration = DAY;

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

/// What the service, or a gateway before it, does with a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Status(u16),
    Silence,
    /// A JSON-RPC error or a GraphQL request error, under a 200.
    RejectionInSuccess,
    /// `"ok": false`, GraphQL errors beside data, or a sign-in page, under a 200.
    RefusalInSuccess,
    /// A 200 whose text is cut off, or still compressed.
    UnreadableSuccess,
    /// Varnish's or Envoy's own 503, or a framework's after a long wait.
    GatewayGivesUp,
    StillRunning,
}

impl Fate {
    fn status(self) -> u16 {
        match self {
            Fate::Status(status) => status,
            Fate::Silence => 0,
            Fate::RejectionInSuccess | Fate::RefusalInSuccess | Fate::UnreadableSuccess => 200,
            Fate::GatewayGivesUp => 503,
            Fate::StillRunning => 409,
        }
    }

    fn answer(self) -> Answer {
        match self {
            Fate::Status(200) => Answer::Accepted,
            Fate::Status(409) | Fate::RejectionInSuccess => Answer::Rejected,
            Fate::Status(401 | 408 | 429 | 503) => Answer::Busy,
            Fate::RefusalInSuccess => Answer::Refused,
            Fate::StillRunning => Answer::Running,
            Fate::Status(_) | Fate::Silence | Fate::UnreadableSuccess | Fate::GatewayGivesUp => Answer::Unclear,
        }
    }
}

#[async_trait]
impl Http for Wire {
    async fn call(&self, request: Request) -> Result<Response, NoReply> {
        let scene = &self.scene;
        scene.journal().report.http_calls += 1;
        if request.url.ends_with("/events") {
            scene.journal().events.extend(serde_json::from_slice::<serde_json::Value>(&request.body));
            return Ok(Response { reply: Reply { status: 204, ..Reply::default() }, ..Response::default() });
        }
        let (until, outage) = *scene.partner.outage.lock();
        let outage = (until > scene.now()).then_some(outage);
        if outage == Some(None) {
            return Err(NoReply { may_have_landed: false, message: "Cannot connect".into() });
        }
        if let Some((_, asked)) = request.url.split_once("/find/") {
            return self.look_up(asked, outage.flatten()).await;
        }
        let (fate, number) = self.take(&request, outage.flatten());
        let mut response = self.respond(fate, number, request.header("Authorization"));
        let longest = if scene.strikes(0.2) { request.timeout } else { request.timeout.min(MILLISECOND * 300) };
        response.took = response.took.max(scene.chance.length(longest / 20, longest));
        if request.url.contains("/slow/") {
            response.took = SECOND * 10;
        }
        if fate.answer() == Answer::Busy {
            response.took = response.took.min(SECOND);
        }
        tokio::time::sleep(response.took.min(request.timeout)).await;
        if scene.strikes(scene.weather.crash * 2.0) {
            scene.reach(Reached::CrashInMidCall);
            return self.die().await;
        }
        if fate == Fate::Silence || response.took > request.timeout {
            return Err(NoReply { may_have_landed: true, message: "The connection was reset".into() });
        }
        Ok(response)
    }
}

/// As an XML parser reads it: by its declaration.
fn parsed(body: &[u8]) -> String {
    if body.starts_with(LATIN_DECLARATION.as_bytes()) {
        body.iter().copied().map(char::from).collect()
    } else {
        String::from_utf8_lossy(body).into()
    }
}

impl Wire {
    /// `asked` is a letter's number and a step. A call that got no clear answer can take most of a minute to show.
    async fn look_up(&self, asked: &str, outage: Option<u16>) -> Result<Response, NoReply> {
        let (scene, (number, step)) = (&self.scene, asked.split_once('/').unwrap());
        let lag = |post: &Post| SECOND * if post.result == Answer::Unclear { (post.at.0 % 50) as u32 } else { 0 };
        let landed = scene.journal().posts[number.parse::<usize>().unwrap()]
            .iter()
            .filter(|post| {
                post.applied && Some(post.operation) == operation(step) && post.at + lag(post) <= scene.now()
            })
            .map(lag)
            .min();
        let failure = outage.or_else(|| scene.strikes(0.3).then(|| scene.chance.pick(&[0, 500, 503, 403])));
        let status = failure.unwrap_or(if landed.is_some() { 200 } else { 404 });
        let reached = failure
            .map(|_| Reached::LookupFailed)
            .or(landed.filter(|lag| *lag > SECOND * 20).map(|_| Reached::LandedLate));
        reached.into_iter().for_each(|state| scene.reach(state));
        scene.trace(format_args!("GET letter='{number}' {step}: {status}"));
        tokio::time::sleep(scene.chance.length(MILLISECOND, SECOND)).await;
        let reply = Reply { status, body: Bytes(format!(r#"{{"found":{number}}}"#).into()), ..Reply::default() };
        let silence = NoReply { may_have_landed: true, message: "The connection was reset".into() };
        if status == 0 { Err(silence) } else { Ok(Response { reply, ..Response::default() }) }
    }

    /// Gives what happens to the call, and its letter's number.
    fn take(&self, request: &Request, outage: Option<u16>) -> (Fate, usize) {
        let (scene, now, body) = (&self.scene, self.scene.now(), parsed(&request.body));
        let operation = request.url.rsplit('/').next().and_then(operation).filter(|_| request.method != "HEAD");
        let usual = if request.method == "HEAD" { scene.weather.ping_status } else { 200 };
        let Some(operation) = operation else { return (Fate::Status(outage.unwrap_or(usual)), usize::MAX) };
        let mut journal = scene.journal();
        let Some(number) = number_in(&body, "letter") else {
            journal.breaches.push((Breach::Corrupted, format!("the service received {body}")));
            return (Fate::Status(400), 0);
        };
        if operation == Operation::Close && request.header("Case") != Some(&format!("c{number}")) {
            let what = format!("letter {number} closed the case {:?}", request.header("Case"));
            journal.breaches.push((Breach::Corrupted, what));
        }
        let (key, keyed) = (request.header("Idempotency-Key").unwrap_or_default(), request.url.contains("/keyed/"));
        let remembered =
            |post: &&Post| post.applied && post.keyed && post.key == key && now.since(post.at) < KEY_LIFETIME;
        let known = journal.posts[number].iter().rfind(remembered).filter(|_| keyed);
        let running = known.is_some_and(|post| post.result == Answer::Unclear && now.since(post.at) < MINUTE / 2);
        let known = known.is_some();
        let taken =
            journal.letters[number].taken && operation == Operation::Store && number_in(&body, "record") == Some(0);

        let login = request.header("Authorization");
        let statuses = [500, 502, 504, 302].map(Fate::Status);
        let others =
            [Fate::Silence, Fate::Silence, Fate::UnreadableSuccess, Fate::GatewayGivesUp, Fate::GatewayGivesUp];
        let unclear = || scene.chance.pick(&[&statuses[..], &others].concat());
        let refusals = [Fate::Status(409), Fate::Status(409), Fate::RejectionInSuccess, Fate::RefusalInSuccess];
        let (fate, applied) = match outage {
            Some(status) => (Fate::Status(status), false),
            None if login.is_some_and(|login| !login.ends_with(&scene.partner.token())) => (Fate::Status(401), false),
            None if journal.letters[number].poison => (Fate::Status(500), false),
            None if scene.strikes(scene.weather.busy) => {
                (Fate::Status(scene.chance.pick(&[408, 429, 503, 503])), false)
            }
            None if scene.strikes(scene.weather.unclear) => (unclear(), !known && !taken && scene.chance.hits(0.6)),
            None if running => (Fate::StillRunning, false),
            None if known => {
                journal.reach(Reached::RepeatAbsorbedByKey);
                (Fate::Status(200), false)
            }
            None if taken || scene.strikes(0.02) => (scene.chance.pick(&refusals), false),
            None => (Fate::Status(200), true),
        };
        let reached = match fate {
            Fate::RejectionInSuccess | Fate::RefusalInSuccess => Some(Reached::RefusalInSuccess),
            Fate::UnreadableSuccess => Some(Reached::UnreadableSuccess),
            Fate::GatewayGivesUp if applied => Some(Reached::GatewayAfterApplying),
            Fate::StillRunning => Some(Reached::KeyStillRunning),
            _ => body.starts_with(LATIN_DECLARATION).then_some(Reached::LatinBody),
        };
        reached.into_iter().for_each(|state| journal.reach(state));
        scene.trace(format_args!("POST {} letter='{number}' key {key}: {fate:?}, applied: {applied}", request.url));
        let (tick, invocation) = (journal.tick(now, key), self.invocation());
        let claimed = journal.ledger_writes.get(&(number, invocation)).copied();
        let (key, result, status) = (key.into(), fate.answer(), fate.status());
        let post = Post {
            tick,
            at: now,
            invocation,
            claimed,
            noted: false,
            operation,
            key,
            keyed,
            body,
            status,
            result,
            applied,
        };
        journal.posts[number].push(post);
        (fate, number)
    }

    fn respond(&self, fate: Fate, number: usize, login: Option<&str>) -> Response {
        let (scene, chance) = (&self.scene, &self.scene.chance);
        let mut response = Response::default();
        let complaint = || match login {
            Some(login) => {
                scene.reach(Reached::EchoedSecret);
                let clipped = &login[..login.len() - chance.below(3)];
                format!(r#"{{"message":"Not for {clipped}"}}"#)
            }
            // The last two characters are ones that SQS refuses.
            None if chance.hits(0.2) => "No \u{1}\u{ffff}".into(),
            None => format!(r#"{{"message":"No {}"}}"#, quoted(number)),
        };
        let body: String = match fate {
            Fate::Status(200) => format!(r#"{{"case":"c{number}","errors":[],"error":null}}"#),
            Fate::Status(_) | Fate::Silence | Fate::StillRunning => complaint(),
            Fate::RejectionInSuccess => chance.pick(&REJECTIONS).into(),
            Fate::RefusalInSuccess => chance.pick(&REFUSALS).into(),
            Fate::UnreadableSuccess => {
                response.reply.cut = chance.hits(0.5);
                if response.reply.cut { r#"{"ok":fa"# } else { "\u{1f}\u{8b}\u{8}\0" }.into()
            }
            Fate::GatewayGivesUp => {
                let (server, body, took) = chance.pick(&GATEWAYS);
                (response.took, response.headers) = (SECOND * took, vec![("Server".into(), server.into())]);
                body.into()
            }
        };
        let status = fate.status();
        if status == 429 {
            response.headers.push(("Retry-After".into(), chance.pick(&["1", "1", "1", "4.0", "40", "3600"]).into()));
        }
        response.reply = Reply { status, body: Bytes(body.into()), ..response.reply };
        response
    }
}

const REJECTIONS: [&str; 2] =
    [r#"{"jsonrpc":"2.0","error":{"code":-32602,"message":"No"}}"#, r#"{"errors":[{"message":"No"}]}"#];
const REFUSALS: [&str; 3] =
    [r#"{"ok":false}"#, r#"{"data":null,"errors":[{"message":"No"}]}"#, "<html><title>Sign in</title></html>"];
/// Each with its `Server`, its body and the seconds that it takes.
const GATEWAYS: [(&str, &str, u32); 3] = [
    ("Varnish", "<html><title>503 Backend fetch failed</title></html>", 0),
    ("envoy", "upstream connect error or disconnect/reset before headers. reset reason: connection termination", 0),
    ("", "Busy", 3),
];
