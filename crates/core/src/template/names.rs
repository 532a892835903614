//! The names that a template uses. Jinja looks each one up only when a message reaches it.

use std::collections::BTreeSet;

use minijinja::ErrorKind;

use super::{ENVIRONMENT, operators};

/// Methods of Jinja's `loop`. Strings, lists and objects have none, as they would in Python.
const METHODS: [&str; 2] = ["cycle", "changed"];

#[derive(Debug, Default)]
pub struct Names {
    /// What it takes from outside, with the members that it names: `fields.site`.
    pub variables: BTreeSet<String>,
    /// A complaint for each filter, test, function or method that does not exist.
    pub unknown: BTreeSet<String>,
}

/// Empty for a template that fails [`super::check`].
pub fn names(source: &str) -> Names {
    let (Ok(tags), Ok(template)) = (operators::tokens(source), ENVIRONMENT.template_from_str(source)) else {
        return Names::default();
    };
    let is_global = |name: &str| ENVIRONMENT.globals().any(|(global, _)| global == name);
    let mut names = Names { variables: template.undeclared_variables(true).into_iter().collect(), ..Names::default() };
    names.variables.retain(|name| !is_global(name));
    let mut state = ENVIRONMENT.empty_state();
    for tokens in &tags {
        for (at, &name) in tokens.iter().enumerate().filter(|(_, token)| token.starts_with(char::is_alphabetic)) {
            let is_called = tokens.get(at + 1) == Some(&"(");
            let (kind, is_unknown) = match tokens[..at] {
                [.., "|"] | ["filter"] => {
                    ("filter", state.apply_filter(name, &[]).is_err_and(|it| it.kind() == ErrorKind::UnknownFilter))
                }
                [.., "is"] | [.., "is", "not"] if name != "not" => {
                    ("test", state.perform_test(name, &[]).is_err_and(|it| it.kind() == ErrorKind::UnknownTest))
                }
                [.., "."] => ("method", is_called && !METHODS.contains(&name)),
                _ => ("function", is_called && names.variables.remove(name)),
            };
            if is_unknown {
                names.unknown.insert(format!("there is no {kind} `{name}`; see Templates in docs/paths.md"));
            }
        }
    }
    names
}
