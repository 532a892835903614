//! One record, read in full and ready to show. It is built off the loop, because a large document takes a while.

use nixie_core::action::policy;
use nixie_core::config::{Config, EditPolicy, Field, Policy};
use nixie_core::destination::http::location::locate;
use nixie_core::record::Summary;
use nixie_document::{Document, Format, Match};
use nixie_engine::operator::FullRecord;

use crate::widgets::pager::{Pager, find_all};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Document,
    Reply,
    History,
    Details,
}

impl Part {
    pub const ALL: [Part; 4] = [Part::Document, Part::Reply, Part::History, Part::Details];
}

pub struct OpenRecord {
    pub(crate) full: FullRecord,
    pub(crate) document: Pager,
    pub(crate) reply: Pager,
    fields: Vec<Field>,
    /// The fields that may be changed, and the places that each matches.
    pub(crate) editable: Vec<(Field, Vec<Match>)>,
    /// Which of them the service complained of.
    pub(crate) named: Option<usize>,
    /// Whether the reply says where, and which place of that field is there.
    pub(crate) is_located: bool,
    pub(crate) place: Option<Match>,
    /// The byte where a repair would most likely start.
    pub(crate) aim: usize,
    pub(crate) malformed: Option<String>,
    pub(crate) history_top: usize,
    pub(crate) details_top: usize,
}

impl OpenRecord {
    pub fn new(full: FullRecord, config: &Config) -> OpenRecord {
        let Policy { edit, fields, location, .. } = policy(config, &full.record.summary);
        let parsed = Document::parse(&full.body);
        let places = |field: &Field| parsed.as_ref().ok().and_then(|document| document.select(&field.path).ok());
        let editable = fields.iter().filter(|field| !field.read_only && edit != EditPolicy::None);
        let editable: Vec<_> = editable.map(|field| (field.clone(), places(field).unwrap_or_default())).collect();

        let reply = full.reply().map(|reply| reply.text().into_owned()).unwrap_or_default();
        let located = parsed.as_ref().ok().and_then(|document| locate(&reply, location, document));
        let is_located =
            |found: &Match| located.as_ref().is_some_and(|at| at.start <= found.span.start && found.span.end <= at.end);
        let is_there = |matches: &[Match]| matches.iter().any(|found| located.is_none() || is_located(found));
        let candidates: Vec<_> = editable.iter().enumerate().filter(|(_, (_, matches))| is_there(matches)).collect();
        let named = [&*full.record.summary.reason, &reply].into_iter().find_map(|said| {
            let mentions = candidates.iter().filter_map(|(at, (field, _))| Some((mention(said, field, fields)?, *at)));
            mentions.min().map(|(_, at)| at)
        });
        let named = named.or(candidates.first().map(|(at, _)| *at));
        let there: Vec<_> = named.iter().flat_map(|&at| &editable[at].1).filter(|found| is_located(found)).collect();
        let place = <[_; 1]>::try_from(there).ok().map(|[found]| found.clone());
        let mut spans = Vec::new();
        for (field, matches) in &editable {
            spans.extend(matches.iter().map(|found| (found.span.clone(), field.label().to_owned())));
        }
        spans.sort_by_key(|(span, _)| span.start);

        let malformed = parsed.err().filter(|malformed| malformed.format != Format::Text);
        let first_place = editable.get(named.unwrap_or(0)).and_then(|(_, matches)| matches.first());
        let aim = located
            .as_ref()
            .map(|at| at.start)
            .or(first_place.map(|found| found.span.start))
            .or(malformed.as_ref().map(|it| it.offset))
            .unwrap_or(0);
        OpenRecord {
            document: Pager::new(full.body.clone(), spans, aim).pointing_at(located.clone()),
            is_located: located.is_some(),
            place,
            reply: Pager::new(reply, Vec::new(), 0),
            malformed: malformed.map(|malformed| malformed.to_string()),
            fields: fields.to_vec(),
            full,
            editable,
            named,
            aim,
            history_top: 0,
            details_top: 0,
        }
    }

    /// The record that this one was returned from.
    pub(crate) fn earlier(&self) -> Option<&str> {
        self.full.record.detail.origin.as_ref()?.earlier.as_deref()
    }

    pub(crate) fn summary(&self) -> &Summary {
        &self.full.record.summary
    }

    /// A field's label, or else the name or path itself.
    pub(crate) fn label<'a>(&'a self, name: &'a str) -> &'a str {
        self.fields.iter().find(|field| field.name == name).map_or(name, Field::label)
    }

    pub(crate) fn pager(&self, part: Part) -> Option<&Pager> {
        match part {
            Part::Document => Some(&self.document),
            Part::Reply => Some(&self.reply),
            Part::History | Part::Details => None,
        }
    }

    pub(crate) fn pager_mut(&mut self, part: Part) -> Option<&mut Pager> {
        match part {
            Part::Document => Some(&mut self.document),
            Part::Reply => Some(&mut self.reply),
            Part::History | Part::Details => None,
        }
    }
}

/// Where the text first names the field: by its label, its name, or the last word of its path if no other has that.
fn mention(text: &str, field: &Field, fields: &[Field]) -> Option<usize> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let last_word_of = |field: &'_ Field| {
        field
            .path
            .as_str()
            .rsplit(|c| !in_word(c))
            .find(|word| word.starts_with(char::is_alphabetic) && *word != "text")
            .map(str::to_owned)
    };
    let last_word = last_word_of(field)
        .filter(|word| fields.iter().filter(|it| last_word_of(it).as_ref() == Some(word)).count() == 1);
    let last_word = last_word.as_deref();
    let found = [field.label(), &field.name].into_iter().chain(last_word).flat_map(|name| find_all(text, name));
    let whole_words = found.filter(|at| !text[..at.start].ends_with(in_word) && !text[at.end..].starts_with(in_word));
    whole_words.map(|at| at.start).min()
}

pub fn extension(text: &str) -> &'static str {
    match Format::of(text) {
        Format::Xml => "xml",
        Format::Json => "json",
        Format::Text => "txt",
    }
}
