//! The keys, from the same table that runs them, with the current screen's first.

use ratatui::layout::{Margin, Rect};

use crate::app::Shared;
use crate::app::keys::{self, Binding, SCREENS, Scope};
use crate::widgets::canvas::{Canvas, dialog_columns};
use crate::widgets::text::{Line, cell, hang, span};
use crate::widgets::{document, theme};

const GROUPS: [(Scope, &str); 6] = [
    (Scope::Failures, "The list of failures"),
    (Scope::Detail, "An open record"),
    (Scope::Form, "Edit and resend"),
    (Scope::Editor, "The whole document"),
    (Scope::Overview, "Overview"),
    (Scope::Jobs, "Jobs"),
];

const FILTERS: [(&str, &str); 10] = [
    ("taken", "A word in the reason, id, type or fields"),
    ("status:409,422", "Either status; also type: route: source: actor:"),
    ("record-number:17", "A named field"),
    ("since:2h", "Failed in the last two hours; also until:2027-01-31"),
    ("state:archived", "Closed records; state:any for all"),
    ("doubtful:yes", "May have arrived"),
    ("body:\"some text\"", "Inside the documents, which takes longer"),
    ("$.unit=mg", "A whole value; also /xml/path=… and @attribute=…"),
    ("$.qty<0", "Also > and ~regex, :missing, :empty, :null, :string"),
    ("-route:shipping", "Anything but"),
];

pub struct Help {
    about: Scope,
    pub top: usize,
}

impl Help {
    pub fn about(about: Scope) -> Help {
        Help { about, top: 0 }
    }
}

pub fn draw(canvas: &mut Canvas, body: Rect, Help { about, top }: &mut Help, shared: &Shared) {
    let columns = dialog_columns(body, 76);
    let is_general = |binding: &Binding| SCREENS.iter().all(|screen| binding.scopes.contains(screen));
    let keys = |scope: Scope, general: bool| -> Vec<(String, &str)> {
        let is_wanted = |it: &&Binding| !it.help.is_empty() && (is_general(it) && SCREENS.contains(&scope)) == general;
        keys::bindings(scope, shared.setup.read_only).filter(is_wanted).map(|it| (it.keys.join(" "), it.help)).collect()
    };
    let mut groups = GROUPS.to_vec();
    groups.retain(|(scope, _)| !shared.setup.read_only || SCREENS.contains(scope));
    groups.sort_by_key(|(scope, _)| scope != about);
    let mut groups: Vec<_> = groups.into_iter().map(|(scope, title)| (title, keys(scope, false))).collect();
    groups.insert(1, ("On every screen", keys(Scope::Failures, true)));
    groups.insert(2, ("Filters", FILTERS.map(|(example, meaning)| (example.into(), meaning)).into()));

    let mut lines = Vec::new();
    for (title, rows) in groups {
        lines.push(span(title, theme::STRONG).into());
        for (keys, help) in rows {
            lines.extend(hang(
                span(format!("  {}", cell(&keys, 18.min(columns / 2))), theme::KEY),
                help,
                theme::PLAIN,
                columns,
            ));
        }
        lines.push(Line::default());
    }
    lines.pop();
    let area = canvas.dialog(body, "Help", columns, lines.len());
    canvas.viewport.page = area.height.into();
    document::scroll(canvas, area.outer(Margin::new(1, 0)), lines, top);
}
