//! The colours. All are of middling brightness, so that they read on dark and light terminals without asking which it
//! is. None carries meaning alone: a symbol or a word goes with it.

use nixie_core::record::State;
use nixie_document::layout::TokenKind;
use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};

const fn ink(colour: u8) -> Style {
    Style::new().fg(Color::Indexed(colour))
}

const fn white_on(colour: u8) -> Style {
    ink(231).bg(Color::Indexed(colour))
}

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = PLAIN.add_modifier(Modifier::BOLD);
pub const FAINT: Style = ink(244);
pub const ACCENT: Style = ink(32);
pub const KEY: Style = ACCENT.add_modifier(Modifier::BOLD);
pub const GOOD: Style = ink(29);
pub const BAD: Style = ink(167);
pub const CAUTION: Style = ink(166);
pub const SELECTED: Style = white_on(25);
pub const BADGE: Style = white_on(130).add_modifier(Modifier::BOLD);
pub const FIELD: Style = white_on(97).add_modifier(Modifier::BOLD);
pub const FOUND: Style = ink(16).bg(Color::Indexed(222));
pub const REMOVED: Style = white_on(124).add_modifier(Modifier::BOLD);
pub const ADDED: Style = white_on(28).add_modifier(Modifier::BOLD);
pub const CURSOR: Style = PLAIN.add_modifier(Modifier::REVERSED);
pub const INPUT: Style = PLAIN.add_modifier(Modifier::UNDERLINED);

pub fn token(kind: TokenKind) -> Style {
    match kind {
        TokenKind::Tag => ACCENT,
        TokenKind::Key => ink(134),
        TokenKind::Number | TokenKind::Literal => CAUTION,
        TokenKind::String | TokenKind::Text => PLAIN,
        TokenKind::Punctuation | TokenKind::Comment | TokenKind::Declaration => FAINT,
        TokenKind::Invalid => BAD.add_modifier(Modifier::UNDERLINED),
    }
}

pub fn state(state: State) -> (&'static str, Style) {
    match state {
        State::Failed => ("✗", BAD),
        State::Unknown => ("?", CAUTION),
        State::Resending => ("→", ACCENT),
        State::Waiting => ("…", ACCENT),
        State::Held => ("·", ACCENT),
        State::Resolved | State::Returned | State::Delivered => ("✓", GOOD),
        State::Archived => ("-", FAINT),
    }
}

/// For `NO_COLOR`. What stood out by its background is reversed instead.
pub fn remove_colour(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        if cell.bg != Color::Reset {
            cell.modifier.insert(Modifier::REVERSED);
        }
        (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
    }
}
