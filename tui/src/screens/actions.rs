//! What can be done to records, from the list, an open record or the overview. Each leads to a dialog.

use nixie_core::action::command::{Action, Place, Resend, Setting, Target};
use nixie_core::action::policy;
use nixie_core::config::EditPolicy;
use nixie_core::query::quote;
use nixie_core::record::{Refusal, Rule, State};
use nixie_document::How;

use crate::app::keys::Command;
use crate::app::records::RecordIndex;
use crate::app::{Part, Selection, Shared, Tone};
use crate::dialogs::confirm::Confirm;
use crate::dialogs::form::Start;
use crate::dialogs::loading::{Intent, Loading};
use crate::dialogs::menu::{Choice, Menu};
use crate::present::words;

pub const COMMANDS: [Command; 10] = {
    use Command::*;
    [Repair, EditWhole, Resend, Archive, Restore, Note, SettleDoubt, Line, TakeOffer, Forget]
};

pub fn run(command: Command, selection: Selection, shared: &mut Shared) {
    let state = shared.state_of(selection.example);
    match command {
        Command::Line => {
            if let Some(fifo) = &shared.records.get(selection.example).fifo {
                shared.show_records(&format!("group:{}", quote(&fifo.group)));
            }
        }
        Command::TakeOffer | Command::Forget => {
            let Some(rule) = offered(selection.example, shared).filter(|_| !selection.is_bulk).cloned() else { return };
            if command == Command::Forget {
                let targets = vec![Target::new(&rule.record, 0)].into();
                return Confirm::open(&Selection { targets, ..selection }, Action::Forget, "", shared);
            }
            let set =
                rule.swaps.into_iter().map(|it| Setting::replacing(Place::Field(it.field), &it.old, &it.new)).collect();
            let reason = format!("As in the repair of {}", rule.record);
            Confirm::open(&selection, Action::Resend(Resend { set, ..Resend::default() }), &reason, shared);
        }
        Command::Restore => Confirm::open(&selection, Action::Restore, "", shared),
        Command::Note => Confirm::open(&selection, Action::Note, "", shared),
        Command::SettleDoubt if selection.doubtful == selection.targets.len() => {
            shared.open(Menu::doubt(&selection, None))
        }
        Command::SettleDoubt if selection.is_bulk => {
            shared.notify(Tone::Advice, "Mark only records that may have arrived for this.")
        }
        Command::SettleDoubt => shared.notify(Tone::Advice, "There is no doubt about this one."),
        _ if !state.is_at_rest() => {
            shared.notify(Tone::Advice, words::sentence(&words::refusal(&Refusal::WrongState(state))))
        }
        Command::Archive => Confirm::open(&selection, Action::Archive, "", shared),
        _ if (1..selection.targets.len()).contains(&selection.held) => {
            shared.notify(Tone::Advice, "Held records follow the first by themselves. Mark either only those, or none.")
        }
        Command::Resend => resend(&selection, shared),
        _ => repair(&selection, if command == Command::EditWhole { Start::Whole } else { Start::Fields }, shared),
    }
}

fn offered(index: RecordIndex, shared: &Shared) -> Option<&Rule> {
    shared
        .open_record(index)?
        .full
        .record
        .detail
        .carry
        .offered
        .as_ref()
        .filter(|_| shared.state_of(index) == State::Failed)
}

fn resend(selection: &Selection, shared: &mut Shared) {
    let resend = |may_duplicate| Action::Resend(Resend { may_duplicate, ..Resend::default() });
    let origin = shared.open_record(selection.example).and_then(|it| it.full.record.detail.origin.as_ref());
    if let Some(why) = origin.and_then(|origin| origin.kind.obstacle()).filter(|_| !selection.is_bulk) {
        shared.notify(Tone::Advice, words::sentence(why));
    } else if selection.doubtful > 0 && !selection.is_bulk {
        shared.open(Menu::doubt(selection, Some(Choice::Act(selection.clone(), resend(true)))));
    } else {
        Confirm::open(selection, resend(false), "", shared);
    }
}

pub fn edit_node(how: How, selection: Selection, shared: &mut Shared) {
    let Some(open) = shared.open_record(selection.example).filter(|_| shared.state_of(selection.example).is_at_rest())
    else {
        return;
    };
    repair(&selection, Start::Node(how, open.document.line_start()), shared);
}

pub fn repair(selection: &Selection, start: Start, shared: &mut Shared) {
    let intent = |may_duplicate| Intent::Repair { selection: selection.clone(), start: start.clone(), may_duplicate };
    if selection.places.len() > 1 {
        shared.notify(Tone::Advice, "These records belong to different routes. Edit one route's records at a time.");
    } else if selection.doubtful > 0 && !selection.is_bulk {
        shared.open(Menu::doubt(selection, Some(Choice::Load(intent(true)))));
    } else {
        Loading::open(intent(false), shared);
    }
}

/// `part` is what the person is looking at.
pub fn export(command: Command, index: RecordIndex, part: Option<Part>, shared: &mut Shared) {
    match command {
        Command::Copy => shared.open(Menu::copy(index, shared)),
        _ => Loading::open(Intent::Save(index, part.unwrap_or_default()), shared),
    }
}

pub fn applies(command: Command, index: RecordIndex, has_marks: bool, shared: &Shared) -> bool {
    let state = shared.state_of(index);
    match command {
        Command::Repair | Command::Resend | Command::Archive => state.is_at_rest() || (has_marks && state.is_open()),
        Command::Line => {
            let summary = shared.records.get(index);
            summary.fifo.is_some() && (summary.source.is_some() || shared.records.lines.has_company(summary))
        }
        Command::TakeOffer | Command::Forget => !has_marks && offered(index, shared).is_some(),
        Command::Node(_) => {
            state.is_at_rest() && policy(&shared.stack.config, shared.records.get(index)).edit == EditPolicy::Any
        }
        Command::Profile => shared.records.get(index).source.is_some(),
        Command::Restore => state == State::Archived,
        Command::SettleDoubt => shared.records.get(index).doubtful && state != State::Resending,
        _ => true,
    }
}
