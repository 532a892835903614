//! Worksheets, out to a file and back as a job.

use nixie_core::action::command::{Action, Resend};
use nixie_core::text::count;

use crate::app::{Selection, Shared, Tone};
use crate::dialogs::confirm::Confirm;
use crate::dialogs::prompt::{Prompt, Purpose};
use crate::widgets::input::Input;
use crate::worksheet::{self, Sheet};

const NAME: &str = "worksheet.xlsx";
const SHOWN_CAUTIONS: usize = 2;

pub fn write(selection: &Selection, shared: &mut Shared) {
    let indexes = selection.targets.iter().filter_map(|target| shared.records.find(&target.id)).collect();
    shared.open(Prompt::new(Purpose::SaveSheet(indexes), Input::selected(NAME)));
}

pub fn ask_for_file(shared: &mut Shared) {
    shared.open(Prompt::new(Purpose::ReadSheet, Input::selected(NAME)));
}

pub fn open_sheet(Sheet { targets, mut cautions, .. }: worksheet::Sheet, shared: &mut Shared) {
    let indexes: Vec<_> = targets.iter().filter_map(|target| shared.records.find(&target.id)).collect();
    let Some(selection) = Selection::of(shared, &indexes, format!("a worksheet of {}", count(targets.len(), "row")))
    else {
        return;
    };
    let options = Resend { per_target: true, ..Resend::default() };
    let action = match selection.held {
        0 => Action::Resend(options),
        all if all == targets.len() => Action::Edit(options),
        _ => {
            return shared.notify(
                Tone::Advice,
                "Some of its records are held. Put those in a sheet of their own, and use that first.",
            );
        }
    };
    cautions.truncate(SHOWN_CAUTIONS);
    Confirm::open(&Selection { targets: targets.into(), is_bulk: true, cautions, ..selection }, action, "", shared);
}
