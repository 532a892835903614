//! The config, and the changes that an administrator makes to it while messages are on their way.

use std::fmt::Write;

use super::chance::Chance;
use super::letter::Operation;

pub const SECRET: &str = "nixie/token";
const FIELDS: &str = r#"fields = [
  { name = "record", path = "/m/@record", type = "integer" }, { name = "letter", path = "/m/@letter", read_only = true },
]"#;
/// Longer than an invocation and a late landing together.
const VERIFY: &str = r#"verify = { url = "https://partner/find/{{ fields.letter }}/STEP", after = "3m", rules = [
  { status = 200, path = "$.found", equals = "{{ fields.letter }}", outcome = "delivered" }, { status = 404, outcome = "retry" },
] }"#;
/// Each step's name and URL. The second renames a step, and the third moves every step along by one.
const CHAINS: [&[(&str, &str)]; 3] = [
    &[("open", "open"), ("put", "store"), ("close", "close")],
    &[("open", "open"), ("store", "store"), ("close", "close")],
    &[("look", "look"), ("open", "open"), ("put", "store"), ("close", "close")],
];

struct Route {
    message_type: &'static str,
    idempotent: bool,
    renamed: bool,
    removed: bool,
    verifies: bool,
    /// Which of the chains, or of the templates.
    variant: usize,
    settings: String,
}

pub struct Routes {
    routes: [Route; 4],
    retention: &'static str,
    sources_renamed: bool,
    has_events: bool,
}

impl Routes {
    pub fn choose(chance: &Chance) -> Routes {
        let route = |message_type, idempotent| {
            let retries = format!(
                r#"retries = {{ immediate = {}, park_after = "{}", give_up_after = "{}" }}"#,
                chance.pick(&[0, 1, 3]),
                chance.pick(&["5s", "30s", "30s", "3m"]),
                chance.pick(&["2m", "1d", "7d", "7d"]),
            );
            let limits = chance.pick(&["", "", "", "", "limits = { concurrency = 3 }", "limits = { rate = 5 }"]);
            let auth = if chance.hits(0.4) {
                format!(r#"auth = {{ kind = "bearer", secret = "{SECRET}" }}"#)
            } else {
                "".into()
            };
            let keep = chance.pick(&["", "", "", "", "", "", "keep_delivered = '5m'", "keep_delivered = '30d'"]);
            let settings =
                format!("{retries}\n{limits}\n{auth}\n{keep}\ntimeout = \"{}\"", chance.pick(&["2s", "20s"]));
            Route {
                message_type,
                idempotent,
                renamed: false,
                removed: false,
                verifies: chance.hits(0.3),
                variant: 0,
                settings,
            }
        };
        Routes {
            routes: [
                route("plain", false),
                route("keyed", true),
                route("chain", chance.hits(0.3)),
                route("built", chance.hits(0.3)),
            ],
            sources_renamed: false,
            has_events: chance.hits(0.2),
            retention: chance.pick(&["", "", "retention = \"1m\"", "retention = \"2d\""]),
        }
    }

    /// Gives the message type whose route changed.
    pub fn change(&mut self, chance: &Chance) -> &'static str {
        self.sources_renamed ^= chance.hits(0.1);
        let route = &mut self.routes[chance.below(4)];
        match chance.below(9) {
            _ if route.removed => route.removed = false,
            0 => route.removed = true,
            1 => route.renamed ^= true,
            8 => route.verifies ^= true,
            2..=4 => route.idempotent ^= true,
            _ => route.variant = (route.variant + 1 + chance.below(2)) % CHAINS.len(),
        }
        route.message_type
    }

    /// Every name that a route can have.
    pub fn names() -> impl Iterator<Item = String> {
        ["plain", "keyed", "chain", "built"].into_iter().flat_map(|name| [name.into(), format!("{name}-2")])
    }

    /// Only the service's `/keyed/` addresses honour an `Idempotency-Key`, and only idempotent routes use them.
    pub fn text(&self, has_keys: bool) -> String {
        let mut text = format!("{}\n", self.retention);
        for route in self.routes.iter().filter(|route| !route.removed) {
            let Route { message_type, idempotent, variant, settings, .. } = route;
            let name = format!("routes.{message_type}{}", if route.renamed { "-2" } else { "" });
            let verify = |address| if route.verifies { VERIFY.replace("STEP", address) } else { String::new() };
            let base = if *idempotent { "https://partner/keyed" } else { "https://partner/plain" };
            writeln!(text, "[{name}]\ntypes = [\"{message_type}\"]\nidempotent = {idempotent}\n{settings}\n{FIELDS}")
                .unwrap();
            if *message_type == "built" {
                let template = format!(
                    "<m letter='{{{{ letter }}}}' record='{{{{ record }}}}' template='{variant}'>{{{{ 'x' * padding }}}}</m>"
                );
                writeln!(text, "content_type = \"text/xml\"\ntemplate = \"{template}\"").unwrap();
            }
            if *message_type != "chain" {
                writeln!(text, "url = \"{base}/store\"\n{}", verify("store")).unwrap();
                continue;
            }
            for (step, address) in CHAINS[*variant] {
                let more = match *step {
                    "open" => r#"keep = { case = "$.case" }"#,
                    "close" => r#"headers = { Case = "{{ steps.open.case }}" }"#,
                    _ => "",
                };
                writeln!(
                    text,
                    "[[{name}.steps]]\nname = \"{step}\"\nurl = \"{base}/{address}\"\n{more}\n{}",
                    verify(address)
                )
                .unwrap();
            }
        }
        if self.has_events {
            text += "[routes.events]\ntypes = ['nixie.failed', 'nixie.archived']\nidempotent = true\nurl = 'https://partner/events'\n";
        }
        for name in ["trial", "keyed-trial", "slow-trial"] {
            let (address, idempotent) = (name.replace('-', "/"), name.starts_with("keyed"));
            writeln!(text, "[routes.{name}]\ntypes = ['{name}']\nidempotent = {idempotent}\nurl = 'https://partner/{address}/store'").unwrap();
        }
        for (queue, home) in [("attached", "orders"), ("imported", "orders"), ("ordered.fifo", "orders.fifo")] {
            let name = format!("{}{}", &queue[..7], if self.sources_renamed { "-2" } else { "" });
            writeln!(text, "[sources.{name}]\nqueue = \"{queue}\"\nreturn_to = \"{home}\"\n{FIELDS}").unwrap();
        }
        text.replace("type = \"integer\"", &format!("type = \"integer\", key = {has_keys}"))
    }
}

/// What a step's name, or the end of its URL, stands for. `look` only reads.
pub fn operation(name: &str) -> Option<Operation> {
    match name {
        "open" => Some(Operation::Open),
        "close" => Some(Operation::Close),
        "look" => None,
        _ => Some(Operation::Store),
    }
}
