//! The question before anything is changed, with a preview of what would happen.

pub mod view;

use std::collections::BTreeSet;

use nixie_core::action::command::{Action, Pace, Resend};
use nixie_core::record::Refusal;
use nixie_engine::operator::Preview;

use crate::app::keys::Command;
use crate::app::{Effect, Operation, Request, RequestId, Selection, Shared, Step, Tone};
use crate::present::{Forecast, SAMPLE, release_words, words};
use crate::widgets::cycled;
use crate::widgets::input::Input;

/// To archive this many, the person types the word.
const LARGE_PURGE: usize = 100;
pub const PURGE_WORD: &str = "archive";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    ReturnTo,
    Reason,
    Note,
    PurgeWord,
    Rate,
}

pub struct Answer {
    pub question: Question,
    pub input: Input,
    pub required: bool,
}

pub struct Confirm {
    pub title: String,
    pub explanation: Vec<String>,
    pub verb: String,
    /// `None` quits.
    operation: Option<Operation>,
    pub answers: Vec<Answer>,
    /// Those that are allowed, if they are listed.
    pub reasons: Vec<String>,
    /// The answers come first, then Cancel, then the verb.
    pub focus: usize,
    awaited: Option<RequestId>,
    pub forecast: Option<Result<Forecast, String>>,
    /// It is one record that may hold an earlier edit, which only the preview can show.
    must_see_preview: bool,
    /// The person has said yes ahead of the preview. That counts if it turns out to hold nothing to think about.
    is_accepted: bool,
}

impl Confirm {
    pub fn new(title: String, explanation: &str, verb: &str, operation: Option<Operation>) -> Confirm {
        let explanation = Vec::from_iter((!explanation.is_empty()).then(|| explanation.to_owned()));
        Confirm {
            title,
            explanation,
            verb: verb.into(),
            operation,
            answers: vec![],
            reasons: vec![],
            focus: 0,
            awaited: None,
            forecast: None,
            must_see_preview: false,
            is_accepted: false,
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

    pub fn resend(&self) -> Option<&Resend> {
        self.operation.as_ref()?.action()?.0.resend()
    }

    /// The preview was for another queue, so it no longer applies.
    pub fn is_redirected(&self) -> bool {
        self.resend().is_some_and(|resend| resend.to != self.text(Question::ReturnTo))
    }

    pub fn is_from_original(&self) -> bool {
        self.resend().is_some_and(|resend| resend.from_original)
    }

    pub fn offers_original(&self) -> bool {
        let is_whole = self.resend().is_some_and(|resend| resend.body.is_some());
        !is_whole && (self.is_from_original() || matches!(&self.forecast, Some(Ok(it)) if it.with_earlier_edits > 0))
    }

    pub fn switch_start(&mut self) {
        self.operation.iter_mut().filter_map(Operation::resend_mut).for_each(|resend| resend.from_original ^= true);
    }

    fn refusals(&self) -> impl Iterator<Item = &Refusal> {
        let examples = self.forecast.iter().flatten().flat_map(|forecast| forecast.skipped.0.values());
        examples.filter_map(|example| example.refusal.as_ref())
    }

    /// The fields whose old values held messages share, while the person has not chosen what to do about that.
    fn shared_fields(&self) -> BTreeSet<String> {
        let shared = self.refusals().filter_map(|it| if let Refusal::Carry(shared) = it { Some(shared) } else { None });
        shared.flatten().map(|(field, _)| field.clone()).collect()
    }

    /// The refusals in the preview that a person may overrule.
    pub fn overridable(&self) -> impl Iterator<Item = &Refusal> {
        self.refusals()
            .filter(|refusal| matches!(refusal, Refusal::OutOfOrder { .. } | Refusal::Overtaken | Refusal::Signed))
    }

    /// Overrules those, and no others.
    pub fn insist(&mut self) {
        for refusal in self.overridable().cloned().collect::<Vec<_>>() {
            let Some(resend) = self.operation.as_mut().and_then(Operation::resend_mut) else { return };
            *(if refusal == Refusal::Signed { &mut resend.break_signature } else { &mut resend.out_of_order }) = true;
        }
    }

    pub fn is_checking(&self) -> bool {
        self.awaited.is_some()
    }

    /// How many records it is for, if it starts a job.
    pub fn job_size(&self) -> Option<usize> {
        if let Some(Operation::StartJob { targets, .. }) = &self.operation { Some(targets.len()) } else { None }
    }

    fn text(&self, question: Question) -> Option<String> {
        let answer = self.answers.iter().find(|answer| answer.question == question)?;
        Some(answer.input.text().trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn unanswered(&self) -> Option<usize> {
        self.answers.iter().position(|answer| match answer.input.text().trim() {
            text if answer.question == Question::PurgeWord => !text.eq_ignore_ascii_case(PURGE_WORD),
            text if answer.question == Question::Rate => !text.is_empty() && pace(text).is_none(),
            text => answer.required && text.is_empty(),
        })
    }
}

fn pace(rate: &str) -> Option<Pace> {
    Some(Pace { rate: rate.replace(',', ".").parse().ok()?, ..Pace::default() }).filter(|pace| pace.check().is_ok())
}

fn wording(selection: &Selection, action: &Action) -> (String, &'static str, &'static str) {
    let name = selection.name();
    match action {
        Action::Edit(_) => {
            (format!("Save the edit of {name}?"), "A held record goes in its turn, with the edit.", "Save")
        }
        Action::Forget => (
            "End the rule?".into(),
            "Later messages of this group that have the old value will be sent as they are.",
            "End it",
        ),
        Action::Resend(resend) => {
            let verb = selection.resend_verb();
            let route = if selection.dead_letters == 0 { selection.places.join(", ") } else { String::new() };
            let to = if route.is_empty() { route } else { format!(" to {route}") };
            let explanation = match (resend.may_duplicate, resend.is_edit()) {
                (true, _) => "The first one may have arrived, so this could create a duplicate.",
                (_, true) => "The values that you gave are set. The originals are kept.",
                (_, false) => "No new change is made to the document.",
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

impl Confirm {
    pub fn open(selection: &Selection, action: Action, reason: &str, shared: &mut Shared) {
        let (title, explanation, verb) = wording(selection, &action);
        let mut confirm = Confirm::new(title, explanation, verb, Some(selection.operation(action.clone())));
        if selection.is_bulk && selection.is_whole_cause {
            confirm.explanation.insert(0, format!("All of {}", selection.description));
        }
        if matches!(action, Action::Archive | Action::Confirm { delivered: true }) {
            confirm.explanation.extend(release_words(selection.releases));
        }
        if selection.hidden > 0 {
            confirm.explanation.push(format!("The filter hides {} of them.", selection.hidden));
        }
        if selection.is_bulk && !shared.stack.is_loaded {
            confirm.explanation.push("The list is still loading. Records that have not loaded are left out.".into());
        }
        let open = shared.open_record(selection.example);
        let is_current = |version| shared.records.get(selection.example).is_unchanged_since(version);
        let is_unedited = open.is_some_and(|it| it.full.original.is_none() && is_current(it.summary().version));
        confirm.must_see_preview =
            (action.resend().is_some() && !is_unedited) || (action.edit().is_some() && selection.has_company);
        if let Some(resend) = action.resend().filter(|_| selection.dead_letters > 0) {
            let record = open.map(|open| &open.full.record);
            let caution = record.and_then(|record| record.detail.origin.as_ref()?.caution());
            confirm.explanation.extend(caution.map(str::to_owned));
            let has_no_queue = record.is_some_and(|record| words::destination(&shared.stack.config, record).is_none());
            confirm = confirm.asking(
                Question::ReturnTo,
                resend.to.as_deref().unwrap_or_default(),
                has_no_queue && !selection.is_bulk,
            );
        }
        confirm.reasons.clone_from(&selection.reasons);
        confirm.explanation.extend(selection.cautions.iter().map(|caution| words::sentence(caution)));
        if selection.is_bulk && action.resend().is_some() {
            confirm = confirm.asking(Question::Rate, "", false);
        }
        confirm = match action {
            Action::Note => confirm.asking(Question::Note, "", true),
            _ => confirm.asking(Question::Reason, reason, selection.needs_reason),
        };
        if action == Action::Archive && selection.targets.len() >= LARGE_PURGE {
            confirm = confirm.asking(Question::PurgeWord, "", true);
        }
        if action != Action::Note {
            confirm.preview(shared);
        }
        shared.open(confirm);
    }

    pub fn run(&mut self, command: Command, shared: &mut Shared) {
        match command {
            Command::Cycle(step) => self.focus = cycled(self.focus, step, self.answers.len() + 2),
            Command::RecentReason => {
                let reasons = shared.reasons(&self.reasons);
                _ = self.answers.get_mut(self.focus).map(|it| it.input.take_next_of(reasons))
            }
            Command::FromOriginal => {
                self.switch_start();
                self.preview(shared);
            }
            Command::Carry(carries) if self.applies(command) => {
                let fields = self.shared_fields().into_iter().filter(|_| carries).collect();
                if let Some(resend) = self.operation.as_mut().and_then(Operation::resend_mut) {
                    (resend.carry, resend.no_carry) = (fields, !carries);
                }
                self.preview(shared);
            }
            Command::Insist => {
                self.insist();
                self.preview(shared);
            }
            Command::Enter if self.is_on_verb() => self.accept(shared),
            Command::Accept => self.accept(shared),
            Command::Enter | Command::Back => shared.step(Step::Close),
            _ => {}
        }
    }

    pub fn applies(&self, command: Command) -> bool {
        match command {
            Command::FromOriginal => self.offers_original(),
            Command::Carry(_) => !self.shared_fields().is_empty(),
            Command::Insist => self.overridable().next().is_some(),
            Command::RecentReason => self.answers.get(self.focus).is_some_and(|it| it.question == Question::Reason),
            _ => true,
        }
    }

    pub fn hint(&self, command: Command) -> Option<&'static str> {
        (command == Command::FromOriginal && self.is_from_original()).then_some("last edit")
    }

    /// Asks what the action would do, as it stands now.
    fn preview(&mut self, shared: &mut Shared) {
        let (to, config) = (self.text(Question::ReturnTo), shared.stack.config.clone());
        self.operation.iter_mut().filter_map(Operation::resend_mut).for_each(|resend| resend.to = to.clone());
        let Some((action, targets)) = self.operation.as_ref().and_then(Operation::action) else { return };
        let (targets, action) = (targets.iter().take(SAMPLE).cloned().collect(), action.clone());
        self.awaited = Some(shared.ask(|number| Request::Preview { number, config, targets, action }));
        (self.forecast, self.is_accepted) = (None, false);
    }

    pub fn previewed(&mut self, request: RequestId, previews: Result<Vec<Preview>, String>, shared: &mut Shared) {
        if self.awaited.take_if(|awaited| *awaited == request).is_none() {
            return;
        }
        let forecast = previews.map(Forecast::from_iter);
        let is_clear = forecast.as_ref().is_ok_and(|it| it.with_earlier_edits == 0 && it.skipped.total() == 0);
        (self.forecast, shared.is_stale) = (Some(forecast), true);
        if std::mem::take(&mut self.is_accepted) && is_clear {
            self.accept(shared);
        }
    }

    fn accept(&mut self, shared: &mut Shared) {
        if let Some(missing) = self.unanswered() {
            self.focus = missing;
            let advice = match self.answers[missing].question {
                Question::PurgeWord => format!("Type the word {PURGE_WORD} to go on."),
                Question::Rate => "The rate is a number of messages a second, such as 20.".into(),
                Question::Note => "The note is empty.".into(),
                Question::ReturnTo => words::QUEUE_REQUIRED.into(),
                Question::Reason => words::REASON_REQUIRED.into(),
            };
            return shared.notify(Tone::Advice, advice);
        }
        if !self.shared_fields().is_empty() {
            self.focus = self.answers.len();
            return shared.notify(Tone::Advice, "Press c to change the held messages too, or l to leave them.");
        }
        if self.is_redirected() {
            self.must_see_preview = true;
            self.preview(shared);
        } else if self.is_checking() && self.job_size().is_some() {
            return shared.notify(Tone::Advice, "Wait a moment for the preview.");
        }
        if self.is_checking() && self.must_see_preview {
            // A job's edits must be seen, and the preview for another queue may have refused them all.
            self.is_accepted = self.job_size().is_none() || !self.resend().is_some_and(Resend::is_edit);
            return;
        }
        let Some(mut operation) = self.operation.take() else { return shared.effect(Effect::Quit) };
        if let (Operation::StartJob { pace: own, .. }, Some(chosen)) =
            (&mut operation, self.text(Question::Rate).and_then(|rate| pace(&rate)))
        {
            *own = chosen;
        }
        shared.step(Step::Close);
        shared.step(Step::Perform(
            Box::new(operation),
            self.text(Question::Reason).or(self.text(Question::Note)).unwrap_or_default(),
        ));
    }
}
