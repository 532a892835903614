//! Reads a query, and points at the column where it goes wrong.

use std::iter::Peekable;
use std::str::Chars;

use super::payload::{Check, FORMS, OPERATORS, Spot};
use super::{Choices, Needles, Query, Term, Test};
use crate::config::{QUERY_KEYS, parse_status};
use crate::record::State;
use crate::text::suggestion;
use crate::time::{DAY, Time, parse_duration};

const MAX_QUERY_BYTES: usize = 64 * 1024;
const MAX_TERMS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("column {column}: {message}")]
pub struct QueryError {
    /// In characters, from 1.
    pub column: usize,
    pub message: String,
}

/// One alternative of a term.
struct Value {
    column: usize,
    text: String,
}

impl Value {
    fn read<T>(&self, read: impl FnOnce(&str) -> Result<T, String>) -> Result<T, QueryError> {
        read(&self.text).map_err(|message| QueryError { column: self.column, message })
    }
}

struct Scanner<'a> {
    chars: Peekable<Chars<'a>>,
    column: usize,
}

impl Scanner<'_> {
    fn take(&mut self, wanted: impl FnOnce(char) -> bool) -> Option<char> {
        self.chars.next_if(|c| wanted(*c)).inspect(|_| self.column += 1)
    }

    /// The `key` of `key:`, if the term starts with one.
    fn key(&mut self) -> Option<String> {
        let mut ahead = self.chars.clone();
        let key: String =
            std::iter::from_fn(|| ahead.next_if(|c| c.is_ascii_alphanumeric() || "-_".contains(*c))).collect();
        // `07:53` is a word, not a key.
        if ahead.next() != Some(':') || !key.contains(|c: char| c.is_ascii_alphabetic()) {
            return None;
        }
        (self.chars, self.column) = (ahead, self.column + key.len() + 1);
        Some(key.to_lowercase())
    }

    /// The path or attribute of a term such as `$.qty=3`, and its operator.
    fn spot(&mut self) -> Option<(Value, &'static str)> {
        self.chars.peek().filter(|first| "$/@".contains(**first))?;
        let rest: String = self.chars.clone().collect();
        let (mut depth, mut quote, mut is_escaped, mut found) = (0, None, false, None);
        for (at, c) in rest.char_indices() {
            match (quote, c) {
                (Some(_), _) if std::mem::replace(&mut is_escaped, false) => {}
                (Some(_), '\\') => is_escaped = rest.starts_with('$'),
                (Some(open), _) => quote = Some(open).filter(|open| *open != c),
                (_, '\'' | '"') if depth > 0 => quote = Some(c),
                (_, '[' | '(') => depth += 1,
                (_, ']' | ')') => depth -= 1,
                _ if depth > 0 || rest[..at].ends_with('|') => {}
                _ if c.is_whitespace() => break,
                // An XML name can have a colon in it, so only the last one is an operator.
                (_, ':') => found = Some((at, ":")),
                _ => {
                    if let Some(operator) = OPERATORS.into_iter().find(|operator| rest[at..].starts_with(operator)) {
                        found = Some((at, operator));
                        break;
                    }
                }
            }
        }
        let (at, operator) = found?;
        let spot = Value { column: self.column, text: rest[..at].into() };
        (0..rest[..at].chars().count() + operator.len()).for_each(|_| _ = self.take(|_| true));
        Some((spot, operator))
    }

    fn value(&mut self) -> Result<Value, QueryError> {
        let (column, mut text) = (self.column, String::new());
        let error = |message: &str| QueryError { column, message: message.into() };
        if self.take(|c| c == '"').is_none() {
            text.extend(std::iter::from_fn(|| self.take(|c| !c.is_whitespace() && c != ',')));
            return if text.is_empty() { Err(error("a value is missing here")) } else { Ok(Value { column, text }) };
        }
        loop {
            match self.take(|_| true).ok_or_else(|| error("this quote is never closed; add a closing \""))? {
                '"' => return Ok(Value { column, text }),
                '\\' => text.push(self.take(|c| c == '"' || c == '\\').unwrap_or('\\')),
                c => text.push(c),
            }
        }
    }
}

impl Query {
    /// `fields` are the names in the config: any other key is a mistake, not a term that matches nothing.
    pub fn parse(text: &str, fields: &[&str], now: Time) -> Result<Query, QueryError> {
        if text.len() > MAX_QUERY_BYTES {
            return Err(QueryError { column: 1, message: "the query is over 64 KiB; shorten it".into() });
        }
        let mut scanner = Scanner { chars: text.chars().peekable(), column: 1 };
        let mut terms = Vec::new();
        loop {
            while scanner.take(char::is_whitespace).is_some() {}
            if scanner.chars.peek().is_none() {
                return Ok(Query { terms });
            }
            let negated = scanner.take(|c| c == '-').is_some();
            let column = scanner.column;
            if terms.len() == MAX_TERMS {
                return Err(QueryError {
                    column,
                    message: format!("a query has at most {MAX_TERMS} terms; remove some"),
                });
            }
            let spot = scanner.spot();
            let key = if spot.is_none() { scanner.key().map(|text| Value { column, text }) } else { None };
            let is_bare = key.is_none() && spot.is_none() && scanner.chars.peek() != Some(&'"');
            if let Some(((spot, operator), next)) = spot.as_ref().zip(scanner.chars.peek())
                && *operator != "~"
                && "=<>'".contains(*next)
            {
                let message = format!("write {0}=VALUE or {0}<=N, with any quotes as \"double\" ones", spot.text);
                return Err(QueryError { column: scanner.column, message });
            }
            let mut values = vec![scanner.value()?];
            if is_bare {
                values[0].read(refuse_other_keys)?;
            }
            while scanner.take(|c| c == ',').is_some() {
                values.push(scanner.value()?);
            }
            let test = match spot {
                Some((spot, operator)) => at_spot(&spot, operator, &values)?,
                None => test(key, &values, fields, now)?,
            };
            terms.push(Term { negated, test });
        }
    }
}

fn at_spot(spot: &Value, operator: &'static str, values: &[Value]) -> Result<Test, QueryError> {
    let read = |text: &str| match text.strip_suffix('!') {
        Some(spot) => Err(format!("write -{spot}=VALUE for anything but that value")),
        None => Spot::parse(text),
    };
    let checks = values.iter().map(|value| value.read(|text| Check::parse(operator, text)));
    Ok(Test::At(spot.read(read)?, checks.collect::<Result<_, _>>()?))
}

fn form(text: &str) -> Result<&'static str, String> {
    let known = FORMS.into_iter().find(|form| form.eq_ignore_ascii_case(text));
    known.ok_or_else(|| format!("no payload is `{text}`; {}", suggestion(text, &FORMS)))
}

/// Searched for as a word, `qty=3` would match nothing, which would look like an answer.
fn refuse_other_keys(word: &str) -> Result<(), String> {
    if ["OR", "AND", "NOT", "||", "&&"].contains(&word) {
        return Err(format!("there is no {word}: all terms must hold, KEY:A,B is either, and -TERM is not"));
    }
    if word.starts_with("$.") || word.starts_with("$[") || word.chars().all(|c| "=<>!~".contains(c)) {
        return Err("write PATH=VALUE or PATH:present, with no spaces, or put text to find in quotes".into());
    }
    let Some(at) = word.find(['=', ':', '<', '>']) else { return Ok(()) };
    let (key, value) = (&word[..at], word[at..].trim_start_matches(['=', ':', '<', '>']));
    if !key.starts_with(|c: char| c.is_ascii_alphabetic() || "$/@.".contains(c)) || value.is_empty() {
        return Ok(());
    }
    Err(format!(
        "`{word}` is no term; write KEY:VALUE with a key or a field's name, or $.PATH=VALUE, or put text to find in quotes"
    ))
}

fn test(key: Option<Value>, values: &[Value], fields: &[&str], now: Time) -> Result<Test, QueryError> {
    let texts = || values.iter().map(|value| value.text.clone()).collect::<Vec<_>>();
    let needles = || values[0].read(|_| Needles::new(&texts()).ok_or("there is too much text to look for".into()));
    let only = || match values {
        [one] => Ok(one),
        _ => Err(QueryError { column: values[1].column, message: "this key takes one value; remove the rest".into() }),
    };
    let Some(key) = key else { return Ok(Test::Word(needles()?)) };
    Ok(match &*key.text {
        "type" => Test::Type(needles()?),
        "reason" => Test::Reason(needles()?),
        "actor" => Test::Actor(needles()?),
        "body" => Test::Body(needles()?),
        "id" => Test::Id(texts().into_iter().collect()),
        "route" => Test::Route(Choices::new(texts())),
        "source" => Test::Source(Choices::new(texts())),
        "group" => Test::Group(texts(), Choices::new(texts())),
        "cause" => Test::Cause(texts()),
        "status" => Test::Status(values.iter().map(|value| value.read(status)).collect::<Result<_, _>>()?),
        "state" => Test::State(values.iter().map(|value| value.read(states)).collect::<Result<Vec<_>, _>>()?.concat()),
        "doubtful" => Test::Doubtful(only()?.read(truth)?),
        "since" => Test::Since(only()?.read(|text| moment(text, now, false))?),
        "until" => Test::Until(only()?.read(|text| moment(text, now, true))?),
        name if fields.iter().any(|field| field.eq_ignore_ascii_case(name)) => {
            Test::Field(name.into(), Choices::new(texts()))
        }
        "is" => Test::Form(values.iter().map(|value| value.read(form)).collect::<Result<_, _>>()?),
        name => {
            let hint = suggestion(name, &[&QUERY_KEYS[..], &["group", "is"], fields].concat());
            return key.read(|_| Err(format!("unknown key `{name}` (put text with a colon in quotes); {hint}")));
        }
    })
}

fn status(text: &str) -> Result<Option<std::ops::RangeInclusive<u16>>, String> {
    if text.eq_ignore_ascii_case("none") { Ok(None) } else { parse_status(text).map(Some) }
}

fn states(text: &str) -> Result<Vec<State>, String> {
    let name = text.to_lowercase();
    let fits = |state: &State| {
        name == state.name() || name == "any" || name == if state.is_open() { "open" } else { "closed" }
    };
    let found: Vec<_> = State::ALL.into_iter().filter(fits).collect();
    if found.is_empty() {
        let known = [&State::ALL.map(State::name)[..], &["open", "closed", "any"]].concat();
        return Err(format!("unknown state `{text}`; {}", suggestion(text, &known)));
    }
    Ok(found)
}

fn truth(text: &str) -> Result<bool, String> {
    match &*text.to_lowercase() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err("write `yes` or `no`".into()),
    }
}

/// A length of time ago, or a time in UTC unless it gives an offset. `until` a date includes that day.
fn moment(text: &str, now: Time, end_of_day: bool) -> Result<Time, String> {
    if let Ok(ago) = parse_duration(text) {
        return Ok(now - ago);
    }
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    let time = text.parse::<jiff::Timestamp>().ok().or_else(in_utc).map(|time| Time(time.as_millisecond()));
    let time =
        time.ok_or_else(|| format!("`{text}` is not a time; write one like 2h, 2027-01-31 or 2027-01-31T09:00"))?;
    Ok(if end_of_day && !text.contains(['T', 't', ' ']) { time + DAY } else { time })
}

/// The value as a query would have to spell it.
pub fn quote(value: &str) -> String {
    if !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || "-_.~".contains(c)) {
        return value.into();
    }
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}
