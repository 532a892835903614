//! Where in the file a check is looking, and what it has found.

pub struct Finding {
    /// The way from the top of the file to the value at fault.
    pub keys: Vec<String>,
    pub message: String,
}

pub struct Place<'a> {
    keys: Vec<String>,
    findings: &'a mut Vec<Finding>,
}

impl Place<'_> {
    pub fn top(findings: &mut Vec<Finding>) -> Place<'_> {
        Place { keys: Vec::new(), findings }
    }

    pub fn at(&mut self, key: impl ToString) -> Place<'_> {
        Place { keys: [&self.keys[..], &[key.to_string()]].concat(), findings: self.findings }
    }

    pub fn report(&mut self, message: impl Into<String>) {
        self.findings.push(Finding { keys: self.keys.clone(), message: message.into() });
    }

    pub fn require(&mut self, holds: bool, key: &str, message: impl Into<String>) {
        if !holds {
            self.at(key).report(message);
        }
    }
}
