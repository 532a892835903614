//! The question before anything is changed, with a preview of what would happen.

use std::collections::BTreeSet;

use nixie_core::command::Action;
use nixie_core::document::Change;
use nixie_core::job::Tally;
use nixie_core::message::queue_name;
use nixie_engine::operator::Preview;

use super::event::{Deed, Request, Ticket};
use super::input::Input;
use super::selection::Selection;
use super::{App, Overlay, Tab, Tone, cycled, words};

/// A preview reads each record, so a large job is judged by its start. Its canaries guard the rest.
const PREVIEWED: usize = 500;
/// To archive this many, the person types the word.
const LARGE_PURGE: usize = 100;
pub const PURGE_WORD: &str = "archive";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    ReturnTo,
    Reason,
    Note,
    PurgeWord,
}

pub struct Answer {
    pub question: Question,
    pub input: Input,
    pub required: bool,
}

#[derive(Default)]
pub struct Forecast {
    pub checked: usize,
    pub skipped: Tally,
    pub queues: BTreeSet<String>,
    /// The first record that would be edited, and how.
    pub example: Option<(String, Vec<Change>)>,
}

pub struct Confirm {
    pub title: String,
    pub explanation: Vec<String>,
    pub verb: String,
    /// `None` quits.
    deed: Option<Deed>,
    pub answers: Vec<Answer>,
    /// The answers come first, then Cancel, then the verb.
    pub focus: usize,
    awaited: Option<Ticket>,
    pub forecast: Option<Result<Forecast, String>>,
}

impl Confirm {
    pub fn new(title: String, explanation: &str, verb: &str, deed: Option<Deed>) -> Confirm {
        let explanation = Vec::from_iter((!explanation.is_empty()).then(|| explanation.to_owned()));
        Confirm {
            title,
            explanation,
            verb: verb.into(),
            deed,
            answers: vec![],
            focus: 0,
            awaited: None,
            forecast: None,
        }
    }

    pub fn asking(mut self, question: Question, text: &str, required: bool) -> Confirm {
        self.answers.push(Answer { question, input: Input::new(text), required });
        // Enter is as harmless on a missing answer as it is on Cancel.
        self.focus = self.unanswered().unwrap_or(self.answers.len());
        self
    }

    pub fn answer(&mut self) -> Option<&mut Answer> {
        self.answers.get_mut(self.focus)
    }

    pub fn is_on_verb(&self) -> bool {
        self.focus > self.answers.len()
    }

    /// The preview was for each record's own queue, so it no longer applies.
    pub fn is_redirected(&self) -> bool {
        self.text(Question::ReturnTo).is_some()
    }

    pub fn is_checking(&self) -> bool {
        self.awaited.is_some()
    }

    /// How many records it is for, if it starts a job.
    pub fn job_size(&self) -> Option<usize> {
        if let Some(Deed::StartJob { targets, .. }) = &self.deed { Some(targets.len()) } else { None }
    }

    pub fn cycle(&mut self, step: isize) {
        self.focus = cycled(self.focus, step, self.answers.len() + 2);
    }

    fn text(&self, question: Question) -> Option<String> {
        let answer = self.answers.iter().find(|answer| answer.question == question)?;
        Some(answer.input.text().trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn unanswered(&self) -> Option<usize> {
        self.answers.iter().position(|answer| match answer.input.text().trim() {
            text if answer.question == Question::PurgeWord => !text.eq_ignore_ascii_case(PURGE_WORD),
            text => answer.required && text.is_empty(),
        })
    }
}

fn wording(selection: &Selection, action: &Action) -> (String, &'static str, &'static str) {
    let name = selection.name();
    match action {
        Action::Resend(resend) => {
            let verb = selection.resend_verb();
            let route = if selection.dead_letters == 0 { selection.places.join(", ") } else { String::new() };
            let to = if route.is_empty() { route } else { format!(" to {route}") };
            let explanation = match (resend.may_duplicate, resend.is_edit()) {
                (true, _) => "The first one may have arrived, so this could create a duplicate.",
                (_, true) => "Only the values that you gave are changed. The originals are kept.",
                (_, false) => "Nothing in the document is changed.",
            };
            (format!("{verb} {name}{to}?"), explanation, verb)
        }
        Action::Archive => (
            format!("Archive {name}?"),
            "An archived record is closed without being sent. To get it back, press f, choose Archived and press u.",
            "Archive",
        ),
        Action::Restore => (format!("Restore {name}?"), "A restored record is open again. Nothing is sent.", "Restore"),
        Action::Note => {
            (format!("Write a note on {name}"), "The note goes in the history, with your name.", "Add note")
        }
        Action::Confirm { delivered: true } => {
            (format!("Did {name} arrive?"), "You are confirming that it arrived. It is not sent again.", "It arrived")
        }
        Action::Confirm { delivered: false } => (
            format!("Is {name} missing?"),
            "You are confirming that it did not arrive. It can then be resent like any other failure.",
            "It did not arrive",
        ),
    }
}

impl App {
    pub(super) fn confirm(&mut self, confirm: Confirm) {
        self.overlays.push(Overlay::Confirm(Box::new(confirm)));
    }

    pub(super) fn confirm_action(&mut self, selection: &Selection, action: Action, reason: &str) {
        let (title, explanation, verb) = wording(selection, &action);
        let mut confirm = Confirm::new(title, explanation, verb, Some(selection.deed(action.clone())));
        if selection.is_bulk && self.tab == Tab::Overview {
            confirm.explanation.insert(0, format!("All of {}", selection.description));
        }
        if selection.hidden > 0 {
            confirm.explanation.push(format!("The filter hides {} of them.", selection.hidden));
        }
        if selection.is_bulk && !self.is_loaded {
            confirm.explanation.push("The list is still loading. Records that have not loaded are left out.".into());
        }
        if selection.dead_letters > 0 && matches!(action, Action::Resend(_)) {
            let record = self.reading_of(selection.example).map(|reading| &reading.dossier.record);
            let caution = record.and_then(|record| record.detail.origin.as_ref()?.caution());
            confirm.explanation.extend(caution.map(str::to_owned));
            let has_no_queue = record.is_some_and(|record| words::destination(&self.config, record).is_none());
            confirm = confirm.asking(Question::ReturnTo, "", has_no_queue && !selection.is_bulk);
        }
        confirm = match action {
            Action::Note => confirm.asking(Question::Note, "", true),
            _ => confirm.asking(Question::Reason, reason, selection.needs_reason),
        };
        if action == Action::Archive && selection.targets.len() >= LARGE_PURGE {
            confirm = confirm.asking(Question::PurgeWord, "", true);
        }
        if action != Action::Note {
            let (ticket, config) = (self.ticket(), self.config.clone());
            let targets = selection.targets.iter().take(PREVIEWED).cloned().collect();
            self.ask(Request::Preview { ticket, config, targets, action });
            confirm.awaited = Some(ticket);
        }
        self.confirm(confirm);
    }

    pub(super) fn previewed(&mut self, ticket: Ticket, previews: Result<Vec<Preview>, String>) {
        let Some(Overlay::Confirm(confirm)) = self.overlays.last_mut() else { return };
        if confirm.awaited.take_if(|awaited| *awaited == ticket).is_none() {
            return;
        }
        confirm.forecast = Some(previews.map(|previews| {
            let mut forecast = Forecast { checked: previews.len(), ..Forecast::default() };
            for Preview { id, outcome, destination } in previews {
                forecast.queues.extend(destination.as_deref().map(|queue| queue_name(queue).to_owned()));
                match outcome {
                    Err(refusal) => forecast.skipped.add(&id, &words::refusal(&refusal)),
                    Ok(Some(revision)) if forecast.example.is_none() => forecast.example = Some((id, revision.diff)),
                    Ok(_) => {}
                }
            }
            forecast
        }));
        self.is_stale = true;
    }

    pub(super) fn accept(&mut self) {
        let Some(Overlay::Confirm(confirm)) = self.overlays.last_mut() else { return };
        if let Some(missing) = confirm.unanswered() {
            confirm.focus = missing;
            let advice = match confirm.answers[missing].question {
                Question::PurgeWord => format!("Type the word {PURGE_WORD} to go on."),
                Question::Note => "The note is empty.".into(),
                Question::ReturnTo => words::QUEUE_REQUIRED.into(),
                Question::Reason => words::REASON_REQUIRED.into(),
            };
            return self.notify(Tone::Advice, advice);
        }
        if confirm.is_checking() && confirm.job_size().is_some() {
            return self.notify(Tone::Advice, "Wait a moment for the preview.");
        }
        let Some(mut deed) = confirm.deed.take() else { return self.effects.push(super::Effect::Quit) };
        if let Deed::OnRecord(_, Action::Resend(resend)) | Deed::StartJob { action: Action::Resend(resend), .. } =
            &mut deed
        {
            resend.to = confirm.text(Question::ReturnTo);
        }
        let reason = confirm.text(Question::Reason).or(confirm.text(Question::Note)).unwrap_or_default();
        self.overlays.pop();
        self.perform(deed, reason);
    }
}
