//! Says where in the file each problem is, and what to write instead.

use std::fmt;

use toml::de::{DeTable, DeValue};

use super::place::Finding;
use crate::text::{one_line, suggestion, thousands};

#[derive(Debug, PartialEq, Eq)]
pub struct Problem {
    pub line: usize,
    pub message: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError(pub Vec<Problem>);

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> =
            self.0.iter().map(|problem| format!("line {}: {}", problem.line, problem.message)).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl ConfigError {
    pub(super) fn too_large(bytes: usize) -> ConfigError {
        let message = format!("the file is {} bytes; keep it within {}", thousands(bytes), thousands(super::MAX_BYTES));
        ConfigError(vec![Problem { line: 1, message }])
    }

    pub(super) fn from_toml(text: &str, error: &toml::de::Error) -> ConfigError {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        // serde lists the names in backticks: first the wrong one, then those it expected.
        let names: Vec<&str> = error.message().split('`').skip(1).step_by(2).collect();
        let message = match (error.message().split(" `").next(), &names[..]) {
            (Some("unknown field"), [wrong, known @ ..]) => {
                format!("unknown key `{wrong}`; {}", suggestion(wrong, known))
            }
            (Some("unknown variant"), [wrong, known @ ..]) => {
                format!("unknown value `{wrong}`; {}", suggestion(wrong, known))
            }
            (Some("missing field"), [missing]) => format!("the key `{missing}` is missing; add it"),
            _ => one_line(error.message(), 400),
        };
        ConfigError(vec![Problem { line, message }])
    }

    pub(super) fn from_findings(text: &str, findings: Vec<Finding>) -> ConfigError {
        let root = DeTable::parse(text).map(|table| DeValue::Table(table.into_inner())).ok();
        let locate = |keys: &[String]| {
            let (mut value, mut offset) = (root.as_ref(), 0);
            for key in keys {
                let child = value
                    .and_then(|parent| parent.get(key.as_str()).or_else(|| parent.get(key.parse::<usize>().ok()?)));
                // A step's setting can be written on its route.
                let Some(child) = child else { continue };
                (value, offset) = (Some(child.get_ref()), child.span().start);
            }
            line_at(text, offset)
        };
        let mut problems: Vec<_> = findings
            .into_iter()
            .take(50)
            .map(|finding| Problem { line: locate(&finding.keys), message: finding.message })
            .collect();
        problems.sort_by_key(|problem| problem.line);
        // Each step that inherits a faulty setting reports it.
        problems.dedup();
        ConfigError(problems)
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}
