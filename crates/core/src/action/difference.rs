//! How what would be sent differs from the original: by this edit, and by every earlier one.

use super::repair::field_changes;
use crate::config::Field;
use crate::record::FieldChange;
use nixie_document::Change;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Difference {
    pub fields: Vec<FieldChange>,
    pub diff: Vec<Change>,
    /// Each value that differs: as it was, and as it would be.
    pub values: Vec<(String, String)>,
}

impl Difference {
    pub fn between(original: &str, sent: &str, fields: &[Field], attributes: Vec<FieldChange>) -> Option<Difference> {
        (original != sent || !attributes.is_empty()).then(|| {
            let mut values = nixie_document::changed_values(original, sent);
            values.extend(attributes.iter().map(|change| (change.before.clone(), change.after.clone())));
            let fields = [field_changes(original, sent, fields), attributes].concat();
            Difference { fields, diff: nixie_document::diff(original, sent), values }
        })
    }
}
