//! `reads --live`: the clocks, their callers and what follows, brought up to date after each round.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::mpsc::{self, Receiver};

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::chart;
use super::report::ReadsSection;
use crate::app::base::canvas::Canvas;
use crate::app::base::chart::Role;
use crate::app::base::palette::Palette;
use crate::app::base::terminal::Look;
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{bars, columns, hanging, lines, note, panel, rows, wrapped};
use crate::app::base::{show, theme};
use crate::app::stalls::wording::percent;
use crate::app::tui::event::UiEvent;
use crate::app::tui::terminal::{self, Guard};

const QUEUE_LENGTH: usize = 64;
/// The frame and the heading.
const ROWS_AROUND_TABLE: u16 = 3;
const NAME_WIDTH: u16 = 15;

pub struct LiveScreen {
    inbox: Receiver<UiEvent>,
    guard: Guard,
    /// Never dropped: ratatui would report a dead terminal with `eprintln!`, which panics there.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    palette: Palette,
    /// The clock whose callers are shown.
    chosen: usize,
    rounds_shown: Option<u64>,
}

impl LiveScreen {
    pub fn open(look: Look) -> io::Result<Self> {
        let (events, inbox) = mpsc::sync_channel(QUEUE_LENGTH);
        terminal::listen(&events)?;
        let guard = Guard::take(false)?;
        let terminal = ManuallyDrop::new(Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?);
        Ok(Self {
            inbox,
            guard,
            terminal,
            palette: Palette::of_terminal(look),
            chosen: 0,
            rounds_shown: None,
        })
    }

    /// Takes the keys, and draws if anything has changed. False once the user has quit.
    pub fn tend(&mut self, rounds: u64, section: impl FnOnce() -> ReadsSection) -> io::Result<bool> {
        for event in self.inbox.try_iter() {
            self.rounds_shown = None;
            match event {
                UiEvent::Key(key) => match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
                    (KeyCode::Char('q') | KeyCode::Esc, _) | (KeyCode::Char('c'), true) => return Ok(false),
                    (KeyCode::Up | KeyCode::Char('k'), _) => self.chosen = self.chosen.saturating_sub(1),
                    (KeyCode::Down | KeyCode::Char('j'), _) => self.chosen += 1,
                    _ => {}
                },
                UiEvent::Ended(_) => return Ok(false),
                UiEvent::Suspend => self.guard.suspend().and_then(|()| self.terminal.clear())?,
                UiEvent::Continued => self.guard.retake().and_then(|()| self.terminal.clear())?,
                _ => {}
            }
        }
        if self.rounds_shown.replace(rounds) != Some(rounds) {
            let section = section();
            self.chosen = self.chosen.min(section.clocks.len().saturating_sub(1));
            self.terminal.draw(|frame| {
                let area = frame.area();
                let mut canvas = Canvas { buffer: frame.buffer_mut(), palette: self.palette };
                draw(&mut canvas, area, &section, self.chosen);
                self.palette.restrict(canvas.buffer);
            })?;
        }
        Ok(true)
    }
}

pub fn draw(canvas: &mut Canvas, area: Rect, section: &ReadsSection, chosen: usize) {
    let width = area.width.saturating_sub(2);
    let headline = if section.duration_s > 0.0 { section.headline() } else { "Measuring.".into() };
    let named = |facts: Vec<(String, String)>| -> Vec<_> {
        let lines = |(name, text): (String, String)| {
            hanging(Span::styled(name, theme::FAINT), NAME_WIDTH, &text, width)
        };
        facts.into_iter().flat_map(lines).collect()
    };
    let top = [wrapped(&headline, width, theme::STRONG), named(section.facts())].concat();
    let bottom = named(section.consequences());
    let clock_rows = section.clocks.len().max(1) as u16 + ROWS_AROUND_TABLE;
    let [summary, clocks, callers, consequences, keys] = rows(
        area,
        [
            Length(top.len() as u16),
            Length(clock_rows.min(area.height / 3)),
            Fill(1),
            Length((bottom.len() as u16).min(area.height / 3)),
            Length(1),
        ],
    );
    let indented = |area| columns(area, [Length(1), Fill(1)])[1];
    lines(canvas, indented(summary), top);
    draw_clocks(canvas, clocks, section, chosen);
    draw_callers(canvas, callers, section, chosen);
    lines(canvas, indented(consequences), bottom);
    let key = |key, action| [Span::styled(key, theme::KEY), Span::styled(action, theme::FAINT)];
    let hints = [key("↑↓", " choose a clock  "), key("q", " quit and print the report")].concat();
    lines(canvas, indented(keys), [Line::from(hints)]);
}

fn draw_clocks(canvas: &mut Canvas, area: Rect, section: &ReadsSection, chosen: usize) {
    let inner = panel(canvas, area, &format!("Clocks read in {}", show::time(section.duration_s * 1e9)));
    let Some(rates) = chart::rates(&section.clocks) else {
        return note(canvas, inner, section.refused.as_deref().unwrap_or("None has been seen."));
    };
    let mut table = Table::new([
        Column::text("clock"),
        Column::text("path"),
        Column::number("calls/s").at_least(7),
        Column::text("known to").optional(),
        Column::number("each").optional(),
        Column::number("CPU time").at_least(9),
        Column::stretching("", 0),
    ]);
    section.clocks.iter().for_each(|row| table.row(row.cells().into_iter().chain([String::new()])));
    for row in &table.choosing(Some(chosen)).draw(canvas, inner).rows {
        let share = rates.axis.place(section.clocks[row.index].calls_per_s.max(1.0));
        let bar = bars::solid(share, row.stretch.width.into(), rates.rows[row.index].role);
        lines(canvas, row.stretch, [Line::from(bar)]);
    }
}

fn draw_callers(canvas: &mut Canvas, area: Rect, section: &ReadsSection, chosen: usize) {
    const BAR_WIDTH: usize = 12;
    let Some(clock) = section.clocks.get(chosen) else { return };
    let inner = panel(canvas, area, &format!("Callers of {}", clock.clock));
    let mut table =
        Table::new([Column::number("").at_least(7), Column::text(""), Column::stretching("", 10)]);
    for caller in &clock.callers {
        let bar = Line::styled(bars::bar(caller.share, BAR_WIDTH), theme::of_role(Role::Data));
        table.row([percent(caller.share).into(), bar, caller.name.clone().into()]);
    }
    table.draw(canvas, inner);
}
