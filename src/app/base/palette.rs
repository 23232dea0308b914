//! What a terminal can show, and how a frame is cut down to that.

use ratatui::buffer::Buffer;
use ratatui::style::Color;
use rustc_hash::FxHashMap;

use super::terminal::Look;
use super::theme;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Monochrome,
    Colours16,
    Colours256,
    TrueColour,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Palette {
    pub depth: Depth,
    pub ascii: bool,
}

impl Palette {
    /// By the user's flags, and by `COLORTERM` and `TERM`.
    pub fn of_terminal(look: Look) -> Self {
        let depth = match crossterm::style::available_color_count() {
            _ if !look.colour => Depth::Monochrome,
            ..256 => Depth::Colours16,
            256 => Depth::Colours256,
            _ => Depth::TrueColour,
        };
        Self { depth, ascii: look.ascii }
    }

    /// Whether a scale can be shown in colour. If not, it takes shades of characters.
    pub fn has_colour_scales(self) -> bool {
        self.depth >= Depth::Colours256 && !self.ascii
    }

    /// Takes from a finished frame what the terminal is not to get.
    pub fn restrict(self, buffer: &mut Buffer) {
        let mut nearest = FxHashMap::default();
        let mut restricted = |colour| match (self.depth, colour) {
            (Depth::Monochrome, _) => Color::Reset,
            (Depth::Colours16, _) => theme::basic(colour),
            (Depth::Colours256, Color::Rgb(red, green, blue)) => {
                *nearest.entry(colour).or_insert_with(|| {
                    Color::Indexed(anstyle_lossy::rgb_to_xterm(anstyle::RgbColor(red, green, blue)).0)
                })
            }
            _ => colour,
        };
        for cell in &mut buffer.content {
            (cell.fg, cell.bg) = (restricted(cell.fg), restricted(cell.bg));
            if let Some(symbol) =
                cell.symbol().chars().next().filter(|symbol| self.ascii && !symbol.is_ascii())
            {
                cell.set_char(in_ascii(symbol));
            }
        }
    }
}

fn in_ascii(symbol: char) -> char {
    match symbol {
        '─' | '·' | '▁' | '┄' => '-',
        '━' => '=',
        '│' | '├' | '┤' | '▏' | '▎' | '▍' => '|',
        '╭' | '╮' | '╰' | '╯' | '└' | '┬' | '┼' | '▒' | '▂' | '▃' => '+',
        '┊' | '░' => ':',
        '●' | '■' => 'o',
        '◆' => '@',
        '▓' => '*',
        '▀' | '▄'..='▌' => '#',
        '×' => 'X',
        '±' => '~',
        'µ' => 'u',
        '←' => '<',
        '→' | '▶' => '>',
        '↑' | '▲' => '^',
        '↓' | '▼' => 'v',
        '…' => '.',
        '◐' => '|',
        '◓' => '/',
        '◑' => '-',
        '◒' => '\\',
        '\u{2800}' => ' ',
        // Braille: by which half of the cell has dots.
        '\u{2801}'..='\u{28ff}' => match (symbol as u32 & 0x1b != 0, symbol as u32 & 0xe4 != 0) {
            (true, false) => '\'',
            (false, true) => '.',
            _ => '*',
        },
        _ => '?',
    }
}
