//! The options of `resend` and `edit`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use nixie_core::action::command::{NewValue, Pace, Place, Resend, Setting};
use nixie_core::wire::content::Content;
use nixie_document::How;

use super::Usage;
use super::args::Selection;
use super::output::read_document;

#[derive(Debug, Args)]
pub struct ResendArgs {
    #[command(flatten)]
    pub selection: Selection,
    /// Set a named field
    #[arg(long, value_name = "FIELD=VALUE", value_parser = field_setting)]
    set: Vec<Setting>,
    /// Set what an XPath or JSONPath matches
    #[arg(long, num_args = 2, value_names = ["PATH", "VALUE"], allow_hyphen_values = true)]
    set_path: Vec<String>,
    /// Set a field or path wherever its value is OLD, and nowhere else
    #[arg(long, num_args = 3, value_names = ["TARGET", "OLD", "NEW"], allow_hyphen_values = true)]
    replace: Vec<String>,
    /// Set a field or path in every place that it matches
    #[arg(long, num_args = 2, value_names = ["TARGET", "VALUE"], allow_hyphen_values = true)]
    set_all: Vec<String>,
    /// Set each match to an expression over value, fields and message, such as 'value|lower'
    #[arg(long, num_args = 2, value_names = ["TARGET", "EXPRESSION"], allow_hyphen_values = true)]
    compute: Vec<String>,
    /// Set a JSON value of any type
    #[arg(long, num_args = 2, value_names = ["PATH", "JSON"], allow_hyphen_values = true)]
    set_json: Vec<String>,
    /// Remove an element, attribute, member or item
    #[arg(long, value_name = "PATH")]
    remove_path: Vec<String>,
    /// Add a last child or item
    #[arg(long, num_args = 2, value_names = ["PATH", "FRAGMENT"], allow_hyphen_values = true)]
    append: Vec<String>,
    /// Rename a member, attribute or element
    #[arg(long, num_args = 2, value_names = ["PATH", "NAME"])]
    rename: Vec<String>,
    /// Set an SQS attribute of a dead letter
    #[arg(long, value_name = "NAME=VALUE")]
    set_attribute: Vec<String>,
    /// Remove an SQS attribute of a dead letter
    #[arg(long, value_name = "NAME")]
    remove_attribute: Vec<String>,
    /// Let an edit change every place that it matches
    #[arg(long, visible_alias = "all")]
    all_matches: bool,
    /// Replace one record's whole body. `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["set", "set_path", "replace", "set_all", "compute", "set_json", "remove_path", "append", "rename", "from"])]
    body_file: Option<PathBuf>,
    /// Start from the original, and drop every earlier edit
    #[arg(long)]
    from_original: bool,
    /// Edit signed XML, though its signature will no longer hold
    #[arg(long)]
    break_signature: bool,
    /// Make the change to this field in the held messages that share its original value too
    #[arg(long, value_name = "FIELD")]
    carry: Vec<String>,
    /// Leave the held messages as they are
    #[arg(long, conflicts_with = "carry")]
    no_carry: bool,
    /// Send a message ahead of earlier ones of its group, or after later ones
    #[arg(long)]
    out_of_order: bool,
    /// Resend doubtful and closed records too, though the service may already have them
    #[arg(long)]
    may_duplicate: bool,
    /// Return dead letters to this queue, or to the topic or function with this ARN
    #[arg(long, visible_alias = "return-to", value_name = "QUEUE")]
    to: Option<String>,
    /// The FIFO group for dead letters that have none
    #[arg(long, value_name = "KEY")]
    group: Option<String>,
    /// The most resends that a job starts in a second
    #[arg(long, value_name = "PER_SECOND", default_value_t = Pace::default().rate)]
    rate: f64,
    /// How many must be delivered before a job sends the rest
    #[arg(long, value_name = "N", default_value_t = Pace::default().canaries)]
    canaries: usize,
}

fn field_setting(text: &str) -> Result<Setting, &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as FIELD=VALUE")?;
    Ok(Setting::field(name, value))
}

impl ResendArgs {
    pub fn options(&self) -> Result<Resend> {
        let mut set = self.set.clone();
        for [path, value] in self.set_path.as_chunks().0 {
            let place = Place::Path(path.parse().map_err(|error| Usage(format!("--set-path {path}: {error}")))?);
            set.push(Setting::new(place, value));
        }
        for [target, old, new] in self.replace.as_chunks().0 {
            set.push(Setting::replacing(Place::parse(target).map_err(Usage)?, old, new));
        }
        for [target, value] in self.set_all.as_chunks().0 {
            set.push(Setting::everywhere(Place::parse(target).map_err(Usage)?, value));
        }
        for [target, expression] in self.compute.as_chunks().0 {
            set.push(Setting {
                place: Place::parse(target).map_err(Usage)?,
                to: NewValue::Compute { expression: expression.clone() },
            });
        }
        for (how, words) in [(How::SetJson, &self.set_json), (How::Append, &self.append), (How::Rename, &self.rename)] {
            for [target, text] in words.as_chunks().0 {
                set.push(Setting::reshaping(Place::parse(target).map_err(Usage)?, how, text));
            }
        }
        for target in &self.remove_path {
            set.push(Setting::reshaping(Place::parse(target).map_err(Usage)?, How::Remove, ""));
        }
        let mut attributes: BTreeMap<_, _> = self.remove_attribute.iter().map(|name| (name.clone(), None)).collect();
        for text in &self.set_attribute {
            let (name, value) = text.split_once('=').ok_or(Usage("write --set-attribute as NAME=VALUE".into()))?;
            attributes.insert(name.into(), Some(value.into()));
        }
        Ok(Resend {
            attributes,
            per_target: self.selection.from.is_some(),
            set,
            all_matches: self.all_matches,
            body: self.body_file.as_deref().map(read_document).transpose()?.map(Content::Text),
            from_original: self.from_original,
            may_duplicate: self.may_duplicate,
            out_of_order: self.out_of_order,
            break_signature: self.break_signature,
            carry: self.carry.clone(),
            no_carry: self.no_carry,
            to: self.to.clone(),
            group: self.group.clone(),
        })
    }

    pub fn pace(&self) -> Option<Pace> {
        Some(Pace { rate: self.rate, canaries: self.canaries })
    }
}
