//! The one table behind the keys, the footer and the help.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use nixie_document::How;

use super::Tab;

/// What has the keyboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Failures,
    Detail,
    Overview,
    Jobs,
    Form,
    Editor,
    Buttons,
    /// A text field in a confirmation.
    Answer,
    Findings,
    Menu,
    Prompt,
    Help,
    Loading,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    By(isize),
    Pages(isize),
    Top,
    Bottom,
}

impl Motion {
    pub fn apply(self, position: usize, count: usize, page: usize) -> usize {
        let moved = match self {
            Motion::By(rows) => position.saturating_add_signed(rows),
            Motion::Pages(pages) => position.saturating_add_signed(pages * page.max(1) as isize),
            Motion::Top => 0,
            Motion::Bottom => count,
        };
        moved.min(count.saturating_sub(1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Move(Motion),
    /// To the next or the previous tab, pane, field or button.
    Cycle(isize),
    Choose(isize),
    Show(Tab),
    Enter,
    Back,
    Accept,
    Help,
    Quit,
    Refresh,
    Filter,
    Profile,
    CountBy,
    Presets,
    Sort,
    Mark,
    MarkAll,
    Repair,
    EditWhole,
    EditOutside,
    Resend,
    SettleDoubt,
    Archive,
    Restore,
    Note,
    Copy,
    Save,
    Find,
    NextMatch(isize),
    NextField,
    NextRecord(isize),
    Earlier,
    Fold,
    FoldAll,
    Pause,
    CancelJob,
    BringBack,
    RecentReason,
    StartAgain,
    FromOriginal,
    Insist,
    Carry(bool),
    Line,
    /// The node under the cursor of the document.
    Node(How),
    Widen,
    WriteSheet,
    ReadSheet,
    TakeOffer,
    Forget,
    Undo,
}

impl Command {
    pub fn writes(self) -> bool {
        use Command::*;
        matches!(
            self,
            Repair
                | EditWhole
                | Resend
                | SettleDoubt
                | Archive
                | Restore
                | Note
                | Pause
                | CancelJob
                | BringBack
                | Node(_)
                | ReadSheet
                | TakeOffer
                | Forget
        )
    }
}

pub struct Binding {
    /// The first is the one that the footer shows.
    pub keys: &'static [&'static str],
    pub command: Command,
    pub scopes: &'static [Scope],
    /// For the footer. Empty if the key is left to the help.
    pub hint: &'static str,
    pub help: &'static str,
}

const fn bind(
    keys: &'static [&'static str],
    command: Command,
    scopes: &'static [Scope],
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding { keys, command, scopes, hint, help }
}

pub const SCREENS: &[Scope] = &[Scope::Failures, Scope::Detail, Scope::Overview, Scope::Jobs];

/// In the footer's order. The first that fits the key and applies is the one that runs.
#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use Command as C;
    use Scope::*;
    const RECORD: &[Scope] = &[Failures, Detail];
    const LISTS: &[Scope] = &[Failures, Detail, Overview, Jobs, Findings, Menu, Help];
    const PAGED: &[Scope] = &[Failures, Detail, Overview, Jobs, Findings, Menu, Help, Editor];
    &[
        bind(&["Enter"], C::Enter, &[Failures], "open", "Open the record"),
        bind(&["Enter"], C::Enter, &[Overview], "show records", "Show the records of this cause or route"),
        bind(&["Enter"], C::Enter, &[Jobs], "show problems", "Show a record for each problem that the job met"),
        bind(&["v"], C::SettleDoubt, RECORD, "did it arrive?", "Say whether it arrived, when that is unknown"),
        bind(&["A"], C::TakeOffer, RECORD, "same change", "Make the change that its group remembers, and resend"),
        bind(&["X"], C::Forget, RECORD, "end rule", "Have its group forget that change"),
        bind(&["o"], C::Line, RECORD, "line", "Show its line, in order"),
        bind(&["e"], C::Repair, RECORD, "edit", "Edit and resend"),
        bind(&["e"], C::Repair, &[Overview], "edit all", "Edit and resend every record of this cause"),
        bind(&["E"], C::EditWhole, RECORD, "", "Edit the whole document, where that is allowed"),
        bind(&["r"], C::Resend, RECORD, "resend", "Resend unchanged, or return a dead letter"),
        bind(&["r"], C::Resend, &[Overview], "resend all", "Resend every record of this cause unchanged"),
        bind(&["u"], C::Restore, RECORD, "restore", "Restore from the archive"),
        bind(&["Esc"], C::Back, &[Failures], "clear", "Stop the search, clear the marks or clear the filter"),
        bind(&["Esc"], C::Back, &[Detail], "back", "Go back to the list"),
        bind(&["i"], C::Node(How::Set), &[Detail], "change", "Change the values on this line"),
        bind(&["x", "Delete"], C::Node(How::Remove), &[Detail], "remove", "Remove what starts on this line"),
        bind(&["a"], C::Node(How::Append), &[Detail], "add", "Add to it, or beside it"),
        bind(&["d"], C::Node(How::Duplicate), &[Detail], "", "Duplicate it"),
        bind(&["R"], C::Node(How::Rename), &[Detail], "", "Rename it"),
        bind(&["W"], C::WriteSheet, &[Failures, Overview], "", "Write a worksheet for the marked records, or this cause"),
        bind(&["I"], C::ReadSheet, &[Failures, Overview], "", "Repair records from a worksheet that has been filled in"),
        bind(&["/"], C::Filter, &[Failures], "filter", "Filter as you type"),
        bind(&["P"], C::Profile, &[Failures, Overview], "find causes", "Find what sets some of these records apart"),
        bind(&["B"], C::CountBy, &[Failures, Overview], "", "Count these records by a field, path or attribute"),
        bind(&["Space"], C::Mark, &[Failures], "mark", "Mark the record, to act on several at once"),
        bind(&["a"], C::MarkAll, &[Failures], "", "Mark all that are shown"),
        bind(&["f"], C::Presets, &[Failures], "views", "Show unknown, archived or resolved records"),
        bind(&["s"], C::Sort, &[Failures], "sort", "Sort"),
        bind(&["Tab", "Right", "l"], C::Cycle(1), &[Detail], "next part", "Document, reply, history or details"),
        bind(&["Shift-Tab", "Left", "h"], C::Cycle(-1), &[Detail], "", "Previous part"),
        bind(&["n"], C::NextMatch(1), &[Detail], "next match", "Next match"),
        bind(&["N"], C::NextMatch(-1), &[Detail], "", "Previous match"),
        bind(&["/"], C::Find, &[Detail], "find", "Find text in the document or the reply"),
        bind(&["f"], C::NextField, &[Detail], "next field", "Jump to the next editable field"),
        bind(&["Space", "Enter"], C::Fold, &[Detail], "fold", "Fold or unfold"),
        bind(&["z"], C::FoldAll, &[Detail], "", "Fold or unfold everything"),
        bind(&["]"], C::NextRecord(1), &[Detail], "next record", "Next record"),
        bind(&["["], C::NextRecord(-1), &[Detail], "", "Previous record"),
        bind(&["L"], C::Earlier, &[Detail], "earlier record", "Go to the record that this one was returned from"),
        bind(&["D"], C::Archive, RECORD, "archive", "Archive: close without sending"),
        bind(&["D"], C::Archive, &[Overview], "archive all", "Archive every record of this cause"),
        bind(&["w"], C::Note, RECORD, "note", "Write a note"),
        bind(&["y", "c"], C::Copy, RECORD, "copy", "Copy the id, reason, document or reply"),
        bind(&["S"], C::Save, RECORD, "save", "Save the document or the reply to a file"),
        bind(&["p"], C::Pause, &[Overview], "pause", "Pause or resume this route"),
        bind(&["b"], C::BringBack, &[Overview], "bring back", "Bring back the quarantined messages"),
        bind(&["p"], C::Pause, &[Jobs], "pause", "Pause or resume this job"),
        bind(&["D"], C::CancelJob, &[Jobs], "cancel job", "Cancel this job"),
        bind(&["Esc"], C::Back, &[Overview, Jobs], "back", "Go back to the failures"),
        bind(&["e"], C::Repair, &[Findings], "edit all", ""),
        bind(&["Enter"], C::Enter, &[Findings], "show records", ""),
        bind(&["r"], C::Resend, &[Findings], "resend all", ""),
        bind(&["D"], C::Archive, &[Findings], "archive all", ""),
        bind(&["Esc", "q"], C::Back, &[Findings], "close", ""),
        bind(&["Enter"], C::Enter, &[Form], "next", "Go to the reason; from there, resend"),
        bind(&["Right", "Space"], C::Choose(1), &[Form], "choose", "Next choice"),
        bind(&["Left"], C::Choose(-1), &[Form], "", "Previous choice"),
        bind(&["c", "Ctrl-K"], C::Carry(true), &[Buttons], "change them too", ""),
        bind(&["l", "Ctrl-L"], C::Carry(false), &[Buttons], "leave them", ""),
        bind(&["Ctrl-K"], C::Carry(true), &[Answer], "change them too", ""),
        bind(&["Ctrl-L"], C::Carry(false), &[Answer], "leave them", ""),
        bind(&["y"], C::Accept, &[Buttons], "yes", ""),
        bind(&["n", "Esc"], C::Back, &[Buttons], "no", ""),
        bind(&["Enter"], C::Enter, &[Buttons, Menu], "choose", ""),
        bind(&["Enter"], C::Accept, &[Answer], "confirm", ""),
        bind(&["Ctrl-B"], C::FromOriginal, &[Form, Buttons, Answer], "original", "Go back to the original, dropping earlier edits"),
        bind(&["Ctrl-G"], C::Widen, &[Form], "whole cause", "Make the same change in every record of this cause"),
        bind(&["Ctrl-Y"], C::Insist, &[Buttons, Answer], "send anyway", ""),
        bind(&["Down"], C::RecentReason, &[Form, Answer], "recent reason", "On the reason: take a recent one"),
        bind(&["Tab", "Down"], C::Cycle(1), &[Form], "next field", "Next field"),
        bind(&["Shift-Tab", "Up"], C::Cycle(-1), &[Form], "", "Previous field"),
        bind(&["Tab", "Right", "Down"], C::Cycle(1), &[Buttons], "move", ""),
        bind(&["Shift-Tab", "Left", "Up"], C::Cycle(-1), &[Buttons], "", ""),
        bind(&["Tab"], C::Cycle(1), &[Answer], "move", ""),
        bind(&["Shift-Tab", "Up"], C::Cycle(-1), &[Answer], "", ""),
        bind(&["Esc"], C::Back, &[Form], "close", "Close, and keep the draft"),
        bind(&["Ctrl-E"], C::EditWhole, &[Form], "whole document", "Edit the whole document here"),
        bind(&["Esc", "Ctrl-S"], C::Back, &[Editor], "done", "Finish, and review the change"),
        bind(&["Ctrl-Z"], C::Undo, &[Editor], "undo", "Undo"),
        bind(&["Ctrl-F"], C::Find, &[Editor], "find", "Find text"),
        bind(&["Ctrl-O"], C::EditOutside, &[Form, Editor], "own editor", "Edit it in your own editor ($EDITOR)"),
        bind(&["Ctrl-R"], C::StartAgain, &[Form], "start again", "Throw the draft away"),
        bind(&["F1"], C::Help, &[Form, Editor], "help", ""),
        bind(&["Enter"], C::Enter, &[Prompt], "done", ""),
        bind(&["Esc"], C::Back, &[Prompt, Answer, Menu, Loading], "cancel", ""),
        bind(&["Esc", "?", "q", "F1"], C::Back, &[Help], "close", ""),
        bind(&["Up"], C::Move(Motion::By(-1)), &[Editor], "", ""),
        bind(&["Down"], C::Move(Motion::By(1)), &[Editor], "", ""),
        bind(&["Up", "k"], C::Move(Motion::By(-1)), LISTS, "", "Up"),
        bind(&["Down", "j"], C::Move(Motion::By(1)), LISTS, "", "Down"),
        bind(&["PgUp", "Ctrl-U"], C::Move(Motion::Pages(-1)), PAGED, "", "Up a page"),
        bind(&["PgDn", "Ctrl-D"], C::Move(Motion::Pages(1)), PAGED, "", "Down a page"),
        bind(&["Home", "g"], C::Move(Motion::Top), LISTS, "", "To the top"),
        bind(&["End", "G"], C::Move(Motion::Bottom), LISTS, "", "To the bottom"),
        bind(&["1"], C::Show(Tab::Failures), SCREENS, "", "Failures"),
        bind(&["2"], C::Show(Tab::Overview), SCREENS, "", "Overview"),
        bind(&["3"], C::Show(Tab::Jobs), SCREENS, "", "Jobs"),
        bind(&["Tab"], C::Cycle(1), SCREENS, "", "Next screen"),
        bind(&["Shift-Tab"], C::Cycle(-1), SCREENS, "", "Previous screen"),
        bind(&["Ctrl-R"], C::Refresh, SCREENS, "", "Refresh, and drop finished records from the list"),
        bind(&["?", "F1"], C::Help, SCREENS, "help", "This help"),
        bind(&["q", "Ctrl-C"], C::Quit, SCREENS, "quit", "Quit"),
    ]
};

/// Read-only mode has none that write.
pub fn bindings(scope: Scope, read_only: bool) -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().filter(move |binding| binding.scopes.contains(&scope) && !(read_only && binding.command.writes()))
}

/// As the table spells it.
pub fn name(key: KeyEvent) -> String {
    match key.code {
        KeyCode::Char(' ') => "Space".into(),
        KeyCode::Char(c) if typed(key).is_some() => c.into(),
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => format!("Ctrl-{}", c.to_ascii_uppercase()),
        KeyCode::Char(c) => format!("Alt-{c}"),
        KeyCode::BackTab => "Shift-Tab".into(),
        KeyCode::PageUp => "PgUp".into(),
        KeyCode::PageDown => "PgDn".into(),
        KeyCode::F(number) => format!("F{number}"),
        code => format!("{code:?}"),
    }
}

/// The character that the key types. Windows reports AltGr as Control and Alt together.
pub fn typed(key: KeyEvent) -> Option<char> {
    let is_text = key.modifiers.contains(KeyModifiers::CONTROL) == key.modifiers.contains(KeyModifiers::ALT);
    key.code.as_char().filter(|_| is_text)
}
