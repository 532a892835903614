use super::*;
use crate::time::DAY;

const ROUTE: &str = "[routes.a]\ntypes = [\"A\"]\nurl = \"https://example.com/a\"\n";

fn refusal(text: &str) -> String {
    Config::parse(text).unwrap_err().to_string()
}

#[test]
fn only_types_and_url_are_required_and_each_retry_setting_stands_alone() {
    let config = Config::parse(&format!("{ROUTE}retries = {{ immediate = 1 }}")).unwrap();
    let route = config.route_for("A").unwrap();
    assert_eq!(route.retries, Retries { immediate: 1, ..Retries::default() });
    assert_eq!(route.retries.give_up_after, DAY * 7);
    assert_eq!((route.steps[0].method(), route.steps[0].timeout().as_secs()), ("POST", 20));
    assert!(!route.idempotent && config.retention.is_none() && config.route_for("B").is_none());
}

#[test]
fn a_named_type_wins_over_the_star_wherever_it_stands() {
    let config = Config::parse(&format!("[routes.rest]\ntypes = [\"*\"]\nurl = \"http://x/\"\n{ROUTE}")).unwrap();
    assert_eq!(config.route_for("A").unwrap().name, "a");
    assert_eq!(config.route_for("").unwrap().name, "rest");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let config = Config::parse(&format!("\u{feff}\n{ROUTE}\n").replace('\n', "\r\n")).unwrap();
    assert_eq!(config.routes["a"].steps[0].url, "https://example.com/a");
}

#[test]
fn the_starter_file_is_valid_with_every_setting_switched_on() {
    let is_setting = |line: &str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let lines = STARTER.lines().map(|line| line.strip_prefix("# ").filter(|rest| is_setting(rest)).unwrap_or(line));
    let config = Config::parse(&lines.collect::<Vec<_>>().join("\n")).unwrap();
    assert!(config.routes["consultation"].require_reason && config.sources.len() == 1);
    assert_eq!(Config::parse(STARTER).unwrap().routes.len(), 1);
}

#[test]
fn steps_inherit_what_they_do_not_set() {
    let config = Config::parse(
        r#"
        [routes.a]
        types = ["A"]
        auth = { kind = "bearer", secret = "s" }
        headers = { X-One = "route", X-Two = "route" }
        steps = [
          { name = "first", url = "http://x/1", headers = { x-one = "step" } },
          { name = "second", url = "http://y/2", auth = { kind = "none" }, method = "put" },
        ]"#,
    )
    .unwrap();
    let [first, second] = &config.routes["a"].steps[..] else { panic!("two steps") };
    assert_eq!(first.headers.values().collect::<Vec<_>>(), ["step", "route"]);
    assert!(first.auth.is_some() && second.auth.is_none());
    assert_eq!(second.method(), "PUT");
}

#[test]
fn each_mistake_is_named_with_its_line_and_a_way_out() {
    let field = "[[routes.a.fields]]\nname = \"n\"\npath = \"/a\"\n";
    for (extra, expected) in [
        ("timout = \"5s\"", "line 4: unknown key `timout`; did you mean `timeout`?"),
        ("edit = \"feilds\"", "line 4: unknown value `feilds`; did you mean `fields`?"),
        ("timeout = 20", "line 4: \"20\" is not a length of time; write one like 20s"),
        ("auth = { kind = \"basic\", secrt = \"s\" }", "line 4: unknown key `secrt`; did you mean `secret`?"),
        ("rules = [{ outcome = \"retry\" }]", "line 4: this rule has no condition"),
        ("rules = [{ status = 99, outcome = \"retry\" }]", "line 4: \"99\" is not an HTTP status"),
        ("headers = { Authorization = \"Basic x\" }", "line 4: nixie writes the header `Authorization` itself"),
        ("retries = { park_after = \"14d\" }", "line 4: `park_after` must be from 1s to 7d"),
        ("template = \"{{ a \"", "line 4: this template is not valid"),
        ("[routes.b]\ntypes = [\"A\"]\nurl = \"http://x/\"", "line 5: route `a` already takes `A`"),
        ("[routes.b]\ntypes = [\"B\"]", "line 4: the key `url` is missing"),
        ("[routes.b]\ntypes = [\"B\"]\nurl = \"http://u:p@x/\"", "line 6: the URL holds credentials"),
        ("[routes.b]\ntypes = [\"B\"]\nurl = \"http://x{{ id }}/\"", "line 6: a template can fill in only the path"),
        (&format!("{field}{field}"), "line 8: there is already a field `n`"),
        (&format!("{field}min = 1"), "line 4: `min` and `max` need"),
    ] {
        let refusal = refusal(&format!("{ROUTE}{extra}"));
        assert!(refusal.starts_with(expected), "{extra}\n{refusal}");
    }
}

#[test]
fn a_retention_of_zero_is_not_taken_for_no_limit() {
    assert!(refusal("retention = \"0s\"").ends_with("to keep them for ever, leave it out"));
}

#[test]
fn field_values_are_checked_by_type() {
    let field = |settings: &str| toml::from_str::<Field>(&format!("name = \"n\"\npath = \"/a\"\n{settings}")).unwrap();
    for (settings, good, bad) in [
        ("type = \"integer\"", &["0", "-4", "99999999999999999999"][..], &["", "1.0", " 1", "+1", "１"][..]),
        ("type = \"integer\"\nmin = 1\nmax = 9", &["1", "9"], &["0", "10", &"9".repeat(60)]),
        ("type = \"decimal\"", &["1", "-1.50"], &["1,5", "1.", ".5", "1e3", "1.2.3"]),
        ("type = \"date\"", &["2028-02-29"], &["2027-02-29", "01/02/2027", "20270102"]),
        ("one_of = [\"Insert\", \"Update\"]", &["Update"], &["update", ""]),
    ] {
        assert!(good.iter().all(|value| field(settings).check(value).is_ok()), "{settings}");
        assert!(bad.iter().all(|value| field(settings).check(value).is_err()), "{settings}");
    }
}

#[test]
fn credentials_over_plain_http_are_refused_when_checked_and_still_load_when_stored() {
    let bearer = "auth = { kind = \"bearer\", secret = \"s\" }";
    let oauth = "auth = { kind = \"oauth2\", secret = \"s\", token_url = \"HTTP://login/\" }";
    let config = |url: &str, rest: &str| format!("[routes.a]\ntypes = [\"A\"]\nurl = \"{url}\"\n{rest}\n");
    for text in [
        config("http://api/{{ id }}", bearer),
        config("http://127.0.0.1.example/", bearer),
        config("https://api/", oauth),
    ] {
        assert!(Config::check(&text).unwrap_err().to_string().starts_with("line 4: the credentials would go to"));
        assert!(Config::parse(&text).is_ok() && Config::check(&format!("{text}allow_plain_http = true")).is_ok());
    }
    for url in ["https://api/", "http://127.0.0.2:80/", "http://[::1]/", "http://LOCALHOST/"] {
        assert!(Config::check(&config(url, bearer)).is_ok(), "{url}");
    }
}

#[test]
fn what_no_message_could_make_work_is_refused_before_it_is_applied_and_still_loads_if_stored() {
    let header = |template: &str| format!("headers = {{ X = \"{template}\" }}");
    let route = format!("{ROUTE}fields = [{{ name = 'site', path = '$.site' }}]\n");
    for (setting, words) in [
        (header("{{ id|uper }}"), "line 5: there is no filter `uper`"),
        (header("{{ id is strnig }}"), "there is no test `strnig`"),
        (header("{{ [id]|map('nope')|list }}"), "there is no filter `nope`"),
        (header("{{ [id]|selectattr('a', 'nope')|list }}"), "there is no test `nope`"),
        (header("{% include 'x' %}"), "`x`"),
        (header("{{ fields['no-pe'] }}"), "no `fields.no-pe`"),
        (header("{{ now() }}"), "there is no function `now`"),
        (header("{{ id.upper() }}"), "there is no method `upper`"),
        (header("{{ mesage.site }}"), "no `mesage`; did you mean `message`?"),
        (header("{{ fields.sitee }}"), "did you mean `fields.site`?"),
        (header("{{ steps.login.token }}"), "no `steps.login.token`"),
        ("content_type = 'text/xml'\ntemplate = '<a>{{ x|shout }}</a>'".into(), "there is no filter `shout`"),
        ("auth = { kind = 'bearer', secret = 'key/{{ fields.site }}' }".into(), "`auth` takes no template"),
        ("content_type = 'text/xml; charset=bogus'".into(), "cannot write the charset bogus"),
    ] {
        let text = format!("{route}{setting}");
        let refusal = Config::check(&text).unwrap_err().to_string();
        assert!(refusal.contains(words) && Config::parse(&text).is_ok(), "{refusal}");
    }
    let all = "{% for n in range(2) if n is not odd %}{{ loop.cycle('a') }}{% endfor %}{% macro m(a) %}{{ a }}{% endmacro %}\
        {{ m(type) }}{% set x = message.a.b|default('|no') %}{{ x|upper }}{{ fields.site }}{{ fields['site'] }}";
    Config::check(&format!("{route}{}", header(all))).unwrap();
}
