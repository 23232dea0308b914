//! Every colour in one place. Text takes the terminal's own palette, so that it is readable on a light and a dark
//! background. Fills take colours of middle brightness, which suit both. No meaning rests on colour alone.

use ratatui::style::{Color, Modifier, Style};

use super::chart::Role;
use super::id::{Severity, Verdict};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().add_modifier(Modifier::BOLD);
pub const FAINT: Style = Style::new().fg(Color::DarkGray);
pub const DATA: Style = Style::new().fg(AZURE);
pub const OTHER_DATA: Style = Style::new().fg(VIOLET);
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const DOUBTFUL: Style = Style::new().fg(AMBER);
pub const BAD: Style = Style::new().fg(Color::Red).add_modifier(Modifier::BOLD);
/// Marks what is planted or simulated.
pub const ARTIFICIAL: Style = Style::new().fg(Color::Magenta).add_modifier(Modifier::BOLD);
/// No colour of the palette is easy to read on both backgrounds, and keys must be.
pub const KEY: Style = STRONG.fg(Color::Reset);
pub const CHOSEN: Style = Style::new().add_modifier(Modifier::REVERSED);

/// In a heat map.
pub const INK_ON_LIGHT: Style = Style::new().fg(Color::Rgb(0, 0, 0));
pub const INK_ON_DARK: Style = Style::new().fg(Color::Rgb(0xff, 0xff, 0xff));
pub const UNKNOWN_CELL: Color = AMBER;

/// The palette's yellow and cyan are lost on a light background.
const AZURE: Color = Color::Indexed(32);
const AMBER: Color = Color::Indexed(136);
const VIOLET: Color = Color::Indexed(99);

pub fn of_verdict(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => GOOD,
        Verdict::Warn | Verdict::Inconclusive => DOUBTFUL,
        Verdict::Fail => BAD,
    }
}

pub fn of_severity(severity: Severity) -> Style {
    if severity == Severity::Info { STRONG } else { of_verdict(severity.verdict()) }
}

pub fn of_role(role: Role) -> Style {
    match role {
        Role::Data => DATA,
        Role::OtherData => OTHER_DATA,
        Role::Reference => FAINT,
        Role::Chosen => KEY,
        Role::Good => GOOD,
        Role::Doubtful => DOUBTFUL,
        Role::Bad => BAD,
    }
}

/// The nearest of the 16 colours that every colour terminal has, for those of this theme that are not among them.
pub fn basic(colour: Color) -> Color {
    match colour {
        AMBER => Color::Yellow,
        AZURE => Color::Cyan,
        VIOLET => Color::Blue,
        other => other,
    }
}

pub fn badge(style: Style) -> Style {
    style.add_modifier(Modifier::REVERSED | Modifier::BOLD)
}
