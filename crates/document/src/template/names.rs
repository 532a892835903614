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
    for tokens in &tags {
        for (at, token) in tokens.iter().enumerate() {
            let (name, is_text) = (token.trim_matches(['"', '\'']), token.starts_with(['"', '\'']));
            let is_called = tokens.get(at + 1) == Some(&"(");
            let (kind, is_unknown) = match tokens[..at] {
                [.., "|", "map", "("] if is_text => ("filter", is_unknown_filter(name)),
                [.., "|", "select" | "reject", "("] | [.., "|", "selectattr" | "rejectattr", "(", _, ","]
                    if is_text =>
                {
                    ("test", is_unknown_test(name))
                }
                [.., "fields", "["] if is_text && names.variables.contains("fields") => {
                    names.variables.insert(format!("fields.{name}"));
                    continue;
                }
                ["include" | "extends" | "import" | "from"] => ("other template", true),
                _ if is_text || !name.starts_with(char::is_alphabetic) => continue,
                [.., "|"] | ["filter"] => ("filter", is_unknown_filter(name)),
                [.., "is"] | [.., "is", "not"] if name != "not" => ("test", is_unknown_test(name)),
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

fn is_unknown_filter(name: &str) -> bool {
    ENVIRONMENT.empty_state().apply_filter(name, &[]).is_err_and(|it| it.kind() == ErrorKind::UnknownFilter)
}

fn is_unknown_test(name: &str) -> bool {
    ENVIRONMENT.empty_state().perform_test(name, &[]).is_err_and(|it| it.kind() == ErrorKind::UnknownTest)
}
