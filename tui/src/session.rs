//! Whom the CLI and the TUI are talking to, and as whom.

use nixie_engine::fault::FaultKind;
use nixie_engine::operator::{Error, Operator};

#[derive(Clone)]
pub struct Session {
    pub operator: Operator,
    pub stack: String,
    pub region: String,
    pub profile: Option<String>,
    /// Nothing here is real, and nothing is kept.
    pub demo: bool,
}

/// The error, and what to do about it when that depends on how the person signs in.
pub fn explain(error: &Error, profile: Option<&str>) -> String {
    let Error::Fault(fault) = error else { return error.to_string() };
    let profile = profile.map(|name| format!(" --profile {name}")).unwrap_or_default();
    match fault.kind {
        FaultKind::Credentials => format!(
            "your AWS credentials are missing or have expired. Sign in again with `aws sso login{profile}`, or renew your keys ({fault})"
        ),
        FaultKind::Denied => {
            format!("{fault}. Ask an administrator for the stack's viewer, operator or administrator policy")
        }
        FaultKind::Missing => format!("{fault}. Check the name, or run `nixie doctor`"),
        FaultKind::Passing => format!("{fault}. Check the connection and try again"),
        FaultKind::Invalid | FaultKind::Purged => fault.to_string(),
    }
}
