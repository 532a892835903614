//! Builds a body, a URL or a header from a Jinja template and a JSON object.
//!
//! `context` turns the JSON into values, among them the exact numbers of `number`. `operators` and `filters` make
//! Jinja treat those as numbers, by way of `converted`. `print` marks each printed value, and `escape` then writes it
//! for the place where it landed.

mod context;
mod converted;
mod escape;
mod filters;
mod names;
mod number;
mod operators;
mod print;
#[cfg(test)]
mod tests;

use std::{fmt, sync::LazyLock};

use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, syntax::SyntaxConfig};
use serde::{Deserialize, Serialize};

pub use self::names::{Names, names};
use crate::clip;
use crate::{Format, tree::Tree};

pub const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// One unit pays for an instruction or for 64 bytes, so this bounds memory as well as time.
const FUEL: u64 = 2_000_000;
const RECURSION_LIMIT: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    Xml,
    Json,
    Text,
    Url,
    Header,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct TemplateError {
    /// The line of the template, from 1, where one is to blame.
    pub line: Option<usize>,
    pub cause: String,
}

impl TemplateError {
    fn new(cause: impl Into<String>) -> Self {
        Self { line: None, cause: cause.into() }
    }

    fn too_large() -> Self {
        Self::new(format!("the result is over the limit of {} MiB; send less in one message", MAX_OUTPUT_BYTES >> 20))
    }
}

impl fmt::Display for TemplateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "template line {line}: {}", self.cause),
            None => write!(f, "template: {}", self.cause),
        }
    }
}

impl From<minijinja::Error> for TemplateError {
    fn from(error: minijinja::Error) -> Self {
        let detail = error.detail().map(|detail| clip(detail, 300).into_owned());
        let cause = match (error.kind(), detail) {
            (ErrorKind::OutOfFuel, _) => "rendering takes too much work; shorten its loops or the message".to_owned(),
            (ErrorKind::UndefinedError, detail) => {
                let detail = detail.as_deref().unwrap_or("a value is undefined");
                match detail.contains("`steps") {
                    true => format!(
                        "{detail}: no earlier reply gave it; correct the route, or finish by hand and confirm the record"
                    ),
                    false => format!("{detail}; add it to the message, or give it a |default(...)"),
                }
            }
            (ErrorKind::InvalidOperation, Some(detail)) => detail,
            (kind, Some(detail)) => format!("{kind}: {detail}"),
            (kind, None) => kind.to_string(),
        };
        Self { line: error.line(), cause }
    }
}

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // Errors name the missing value only in this mode.
    environment.set_debug(true);
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(RECURSION_LIMIT);
    // With escaping on, what a macro or a block gives counts as template text and is not escaped a second time.
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("marked".into()));
    environment.set_formatter(print::marked);
    filters::install(&mut environment);
    environment
});

/// Checks the syntax. What depends on the message shows only in `render`.
pub fn check(source: &str) -> Result<(), TemplateError> {
    let rewritten = operators::rewrite(source)?;
    // The source comes first, so that an error speaks of what its author wrote.
    ENVIRONMENT.template_from_str(source)?;
    ENVIRONMENT.template_from_str(&rewritten)?;
    Ok(())
}

pub fn render(source: &str, target: Target, context_json: &str) -> Result<String, TemplateError> {
    let rewritten = operators::rewrite(source)?;
    let template =
        ENVIRONMENT.template_from_str(&rewritten).map_err(|error| check(source).err().unwrap_or(error.into()))?;
    let marked = template.render(context::parse(context_json)?)?;
    let output = escape::resolve(&marked, target)?;
    let format = match target {
        Target::Xml => Format::Xml,
        Target::Json => Format::Json,
        Target::Text | Target::Url | Target::Header => return Ok(output),
    };
    match Tree::parse(&output, format) {
        Ok(_) => Ok(output),
        Err(cause) => Err(TemplateError::new(format!("the result is {cause}; correct the template"))),
    }
}

fn refusal(cause: impl Into<String>) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, cause.into())
}
