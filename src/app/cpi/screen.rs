//! Where one read of the chosen clock spends its time: totals, functions with their blocks, and one block's code.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::report::{self, Columns};
use super::{Block, Figures, Function, Profile};
use crate::app::base::terminal::Look;
use crate::app::base::theme;
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{self, bars, lines, note, panel, wrapped};
use crate::app::run::settings::SourceKind;
use crate::app::tui::state::State;

/// From this width on, the code stands beside the list.
const SIDE_BY_SIDE: u16 = 170;
const BAR_WIDTH: usize = 6;
/// What a table keeps for names before it gives room to figures.
const NAME_WIDTH: usize = 36;
const FACT_GAP: &str = "   ";

/// Returns how far the screen can scroll: in the list, that is the last row that can be chosen.
pub fn draw(buffer: &mut Buffer, area: Rect, state: &State) -> usize {
    let source = match state.snapshot.provenance.source() {
        SourceKind::Live => None,
        SourceKind::Injected => Some(" This screen measures the real clock, without the planted faults."),
        SourceKind::Simulated => Some(" This screen measures THIS machine, not the simulated one."),
        SourceKind::Replay => Some(" This screen measures THIS machine now, not the recording."),
    };
    let area = lines(buffer, area, source.map(|text| Line::styled(text, theme::ARTIFICIAL)));
    let report = match state.cpi.result_for(state.clock) {
        Some(Ok(report)) => report,
        waiting => {
            let inner = panel(buffer, area, &format!("One read of {}", state.clock));
            match waiting {
                Some(Err(reason)) => {
                    note(buffer, inner, &format!("Not measured: {reason}. Press m to try again."))
                }
                _ => note(
                    buffer,
                    inner,
                    "Measuring, which takes under two seconds. Live probes wait meanwhile.",
                ),
            }
            return 0;
        }
    };
    let Some(profile) = &report.cpi else { return 0 };
    if state.in_detail {
        // The text is 80 columns wide, which leaves no room for a frame.
        let [inner, _] = widgets::rows(area, [Fill(1), Length(1)]);
        let text = Look::default().render(&report.blocks());
        return widgets::scrolled(buffer, inner, text.lines().map(Line::raw).collect(), state.scroll);
    }

    let mut summary = facts(profile, area.width.saturating_sub(4));
    summary
        .extend(report.findings.iter().map(|finding| Line::styled(finding.summary.clone(), theme::DOUBTFUL)));
    if area.height >= 30 {
        let caveats = report::caveats(profile);
        summary.extend(
            caveats.iter().flat_map(|text| wrapped(text, area.width.saturating_sub(4), theme::FAINT)),
        );
    }
    let [top, rest] = widgets::rows(area, [Length(summary.len() as u16 + 2), Fill(1)]);
    let inner = panel(buffer, top, &report::title(profile));
    lines(buffer, inner, summary);

    let rows = rows(profile);
    let chosen = state.scroll.min(rows.len().saturating_sub(1));
    let [list_area, code_area] = match area.width {
        SIDE_BY_SIDE.. => widgets::columns(rest, [Fill(1); 2]),
        _ => widgets::rows(rest, [Fill(1); 2]),
    };
    list(buffer, list_area, profile, &rows, chosen);
    let block =
        rows.iter().skip(chosen).find_map(|row| row.1.filter(|_| std::ptr::eq(row.0, rows[chosen].0)));
    code(buffer, code_area, profile, block);
    rows.len().saturating_sub(1)
}

/// As many to a line as fit.
fn facts(profile: &Profile, width: u16) -> Vec<Line<'static>> {
    let mut lines: Vec<Line> = Vec::new();
    for (label, value) in report::facts(profile) {
        let fact = Line::from_iter([Span::styled(label + " ", theme::FAINT), Span::raw(value)]);
        match lines.last_mut() {
            Some(line) if line.width() + FACT_GAP.len() + fact.width() <= width.into() => {
                line.extend([Span::raw(FACT_GAP)].into_iter().chain(fact));
            }
            _ => lines.push(fact),
        }
    }
    lines
}

/// Each function, followed by its blocks, hottest first.
fn rows(profile: &Profile) -> Vec<(&Function, Option<&Block>)> {
    let mut rows = Vec::new();
    for function in &profile.functions {
        let mut blocks: Vec<_> = function.blocks.iter().collect();
        tiny_sort::stable::sort_by(&mut blocks, |a, b| a.figures.hotter(&b.figures));
        rows.extend([None].into_iter().chain(blocks.into_iter().map(Some)).map(|block| (function, block)));
    }
    rows
}

/// For each row a bar, the figures that fit, and its name.
fn table(profile: &Profile, width: u16, rows: Vec<(&Figures, Span<'static>)>) -> Table {
    let mut shown = Columns::of(profile);
    let width_of = |title: &str| title.len().max(6) + if title.ends_with("Time") { 2 } else { 0 };
    let room = usize::from(width).saturating_sub(BAR_WIDTH + NAME_WIDTH);
    while shown.titles().map(|title| width_of(title) + 1).sum::<usize>() > room && shown.drop_least_useful() {
    }
    let figures = shown.titles().map(|title| Column::number(title.trim_start_matches('>')));
    let name = Column::stretching("", (NAME_WIDTH as u16).min(width / 2));
    let mut table =
        Table::new([Column::text("").at_least(BAR_WIDTH as u16)].into_iter().chain(figures).chain([name]));
    for (figures, name) in rows {
        let bar = figures.time_share.filter(|&share| share > 0.0).map(|share| bars::bar(share, BAR_WIDTH));
        let bar = Span::styled(bar.unwrap_or_default(), theme::DATA);
        table.row([bar].into_iter().chain(shown.cells(figures).map(Span::raw)).chain([name]));
    }
    table
}

fn list(
    buffer: &mut Buffer,
    area: Rect,
    profile: &Profile,
    rows: &[(&Function, Option<&Block>)],
    chosen: usize,
) {
    let inner = panel(buffer, area, "Functions and their blocks, hottest first");
    let named = rows.iter().enumerate().map(|(index, &(function, block))| {
        let (figures, name, style) = match block {
            None => (&function.figures, report::function_name(function), theme::STRONG),
            Some(block) => (&block.figures, format!(" {}", report::block_name(block)), theme::PLAIN),
        };
        (figures, Span::styled(name, if index == chosen { theme::CHOSEN } else { style }))
    });
    let first = (chosen + 2).saturating_sub(inner.height.into());
    table(profile, inner.width, named.collect()).scrolled(first).draw(buffer, inner);
}

fn code(buffer: &mut Buffer, area: Rect, profile: &Profile, block: Option<&Block>) {
    let Some(block) = block else {
        let inner = panel(buffer, area, "Code");
        let reason = profile.unmeasured.get("blocks").map_or("This code cannot be read.", String::as_str);
        return note(buffer, inner, reason);
    };
    let shown = report::hottest_code(block, area.height.saturating_sub(3).into());
    let cut = if shown.len() < block.code.len() {
        format!(": the hottest {} of {} instructions", shown.len(), block.code.len())
    } else {
        String::new()
    };
    let inner = panel(buffer, area, &format!("Block {}{cut}", block.address));
    let named = shown
        .into_iter()
        .map(|instruction| (&instruction.figures, Span::raw(report::instruction_name(instruction))));
    table(profile, inner.width, named.collect()).draw(buffer, inner);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::report::Report;
    use crate::app::run::engine::{Engine, Origin};
    use crate::app::run::plan::Plan;
    use crate::app::run::settings::{Scope, Settings};
    use crate::app::run::simulator::scenario::Scenario;
    use crate::app::tui::state::{Action, Screen};

    fn shown(state: &mut State, width: u16, height: u16) -> String {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        state.extent = crate::app::tui::view::draw(&mut buffer, state, crate::app::tui::tests::FULL);
        buffer.content.iter().map(|cell| cell.symbol()).collect()
    }

    #[test]
    fn on_a_simulation_it_says_whose_clock_it_measures_and_keys_reach_every_block() {
        let origin = Origin::Simulated {
            selection: Default::default(),
            scenario: Scenario::load("healthy-server").unwrap(),
        };
        let mut state = State::new(
            Engine::start(&origin, Plan::Explore, Settings::new(Scope::Everything)).unwrap().snapshot(),
        );
        state.screen = Screen::Cpi;
        let waiting = shown(&mut state, 80, 24);
        assert!(waiting.contains("THIS machine") && waiting.contains("Measuring"), "{waiting}");

        let report = Report::of_profile(crate::app::cpi::tests::recorded::known_profile(), 10);
        state.cpi.store(state.clock, Ok(report));
        for (width, height) in [(50, 14), (200, 60), (80, 24)] {
            assert!(shown(&mut state, width, height).contains("THIS machine"));
        }
        assert!(shown(&mut state, 80, 24).contains("div rcx"));
        state.apply(Action::Vertical(100));
        assert!(shown(&mut state, 80, 24).contains("jmp 0x1100"));

        state.apply(Action::MeasureAgain);
        assert!(shown(&mut state, 80, 24).contains("Measuring"));
    }
}
