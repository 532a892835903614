//! Web pages, which proxies, firewalls and sign-in servers send in place of the service's answer.

/// What a page's title or heading says when the call did not get through.
const TURNING_AWAY: [&str; 22] = [
    "sign in",
    "sign on",
    "signin",
    "log in",
    "log on",
    "login",
    "logon",
    "authenticat",
    "session expired",
    "unauthori",
    "forbidden",
    "denied",
    "blocked",
    "rejected",
    "error",
    "failed",
    "not found",
    "unavailable",
    "maintenance",
    "captcha",
    "just a moment",
    "redirect",
];

/// These show a sign-in form in any language.
const SIGN_IN_FIELDS: [&str; 6] =
    ["type=password", "type=email", "name=username", "autocomplete=username", "name=samlrequest", "name=loginfmt"];

pub fn is_page(text: &str) -> bool {
    let is_prolog = |tag: &&str| tag.starts_with('?') || tag.starts_with("!--");
    let mut tags = text.trim_start_matches('\u{feff}').trim_start().split('<');
    let first = tags.next().filter(|before| before.is_empty()).and_then(|_| tags.find(|tag| !is_prolog(tag)));
    let first = first.map_or(String::new(), |tag| tag[..tag.floor_char_boundary(16)].to_ascii_lowercase());
    let name = first.split(|c: char| c.is_whitespace() || "/>".contains(c)).next();
    first.starts_with("!doctype html")
        || (name == Some("br") && text.contains("Fatal error"))
        || matches!(name, Some("html" | "head" | "h1" | "h2" | "form" | "meta" | "script"))
}

pub fn turns_away(page: &str) -> bool {
    let source = page.to_ascii_lowercase().replace(['"', '\''], "");
    let asks_for_a_login = SIGN_IN_FIELDS.iter().any(|sign| source.contains(sign));
    let only_redirects = words(page).is_empty() && ["=refresh", "location"].iter().any(|sign| source.contains(sign));
    let headings = ["title", "h1", "h2"].into_iter().filter_map(|name| element(page, name));
    let said = headings.reduce(|all, next| all + " " + &next).unwrap_or_else(|| words(page));
    let said = said.to_lowercase().replace('-', " ").replace("no error", "").replace("0 error", "");
    asks_for_a_login || only_redirects || TURNING_AWAY.iter().any(|sign| said.contains(sign))
}

/// What a page says, the most specific first.
pub fn statements(page: &str) -> impl Iterator<Item = String> {
    // Express puts the complaint in `pre`, with the stack after it. Tomcat, Jetty and Python label it.
    let first_line = element(page, "pre").and_then(|trace| Some(trace.split(" at ").next()?.to_owned()));
    let lines = lines(page);
    let labelled = lines.iter().find_map(|line| line.strip_prefix("Message").or(line.strip_prefix("MESSAGE")));
    let labelled = labelled.map(|rest| rest.trim_start_matches([':', ' ']).to_owned());
    let is_plain = element(page, "title").is_some_and(|title| title == "Error");
    [labelled, first_line.filter(|_| is_plain)].into_iter().flatten().chain(lines)
}

/// The words of the first element of this name.
fn element(page: &str, name: &str) -> Option<String> {
    let lower = page.to_ascii_lowercase();
    let start = lower.find(&format!("<{name}"))?;
    let end = lower[start..].find(&format!("</{name}")).map_or(page.len(), |length| start + length);
    Some(words(&page[start..end])).filter(|words| !words.is_empty())
}

/// The text of XML or HTML that need not be well-formed.
pub fn words(markup: &str) -> String {
    lines(markup).join(" ")
}

/// A line for each block of text, without scripts and styles.
fn lines(markup: &str) -> Vec<String> {
    let (mut text, mut hidden) = (String::new(), false);
    for (tag, after) in markup.split('<').filter_map(|piece| piece.split_once('>')) {
        let name = tag.split(char::is_whitespace).next().unwrap_or_default().to_ascii_lowercase();
        hidden = matches!(&*name, "script" | "style") || (hidden && !matches!(&*name, "/script" | "/style"));
        let is_inline =
            matches!(name.trim_matches('/'), "a" | "b" | "i" | "u" | "em" | "strong" | "span" | "code" | "td");
        if !hidden {
            text.push(if is_inline { ' ' } else { '\0' });
            text.push_str(&html_escape::decode_html_entities(after));
        }
    }
    let lines = text.split('\0').map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect()
}
