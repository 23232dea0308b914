//! The answers, what is wrong, every CPU, and as many of the five panels as there is room for.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use crate::app::base::id::Severity;
use crate::app::base::theme;
use crate::app::base::widgets::{self, WIDEST_PROSE, hanging, lines, panel, rows, shortened};
use crate::app::base::words::FindingText;
use crate::app::diagnosis::screen::cpu_grid::Grid;
use crate::app::diagnosis::screen::{monotonicity, shift, why};
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording;
use crate::app::run::wording::answers::AnswerText;
use crate::app::tui::state::{Action, Screen, Selectable, State, Subject};
use crate::app::tui::surface::Surface;
use crate::app::{calibration, conversion, cost};

const PANELS: [Screen; 5] =
    [Screen::Shift, Screen::Monotonicity, Screen::Calibration, Screen::Cost, Screen::Conversion];
const HEIGHT_TO_REPEAT_THE_VERDICT: u16 = 24;
const LEAST_GRID_HEIGHT: u16 = 3;
const LEAST_PANEL_WIDTH: u16 = 26;
const LEAST_PANEL_HEIGHT: u16 = 5;
/// A panel this high has room for a chart under its words. Panels stand three abreast until they all have that.
const GOOD_PANEL_HEIGHT: u16 = 7;

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let snapshot = &state.snapshot;
    let mut troubles = wording::findings(snapshot);
    troubles.retain(|finding| finding.severity > Severity::Info && !state.is_warming_up());
    let entries = entries(&troubles, state, area.width - 4);
    let finding_rows = entries.iter().map(|entry| entry.lines.len() as u16).sum::<u16>();
    // The verdict above already says the first.
    let is_worth_a_panel = entries.len() > usize::from(area.height < HEIGHT_TO_REPEAT_THE_VERDICT);

    // The answers come first, then the findings, then the grid. The panels get what is left.
    let answers = answers(snapshot, area.width - 2);
    let answer_rows = (answers.len() as u16).min(area.height.saturating_sub(LEAST_GRID_HEIGHT));
    let most_finding_rows =
        area.height.saturating_sub(answer_rows + LEAST_GRID_HEIGHT + 1).min(area.height / 2);
    let findings_height = if is_worth_a_panel { (finding_rows + 2).min(most_finding_rows) } else { 0 };
    let left = area.height - answer_rows - findings_height;
    let grid = Grid::fitting(state, area.width, (area.height * 2 / 5).min(left).max(LEAST_GRID_HEIGHT));
    let [top, middle, cpus, rest] =
        rows(area, [Length(answer_rows), Length(findings_height), Length(grid.height()), Fill(1)]);
    lines(surface, Rect { x: top.x + 1, width: top.width - 1, ..top }, answers);
    if is_worth_a_panel {
        findings_in_short(surface, middle, state, entries);
    }
    grid.draw(surface, cpus, state);
    panels(surface, rest, state);
}

fn panels(surface: &mut Surface, area: Rect, state: &State) {
    let abreast =
        if area.height >= 3 * GOOD_PANEL_HEIGHT { 2 } else { (area.width / LEAST_PANEL_WIDTH).clamp(1, 3) };
    let shelves: Vec<&[Screen]> =
        PANELS.chunks(abreast.into()).take((area.height / LEAST_PANEL_HEIGHT).into()).collect();
    for (screens, &shelf) in
        shelves.iter().zip(Layout::vertical(vec![Fill(1); shelves.len()]).split(area).iter())
    {
        for (&screen, &area) in
            screens.iter().zip(Layout::horizontal(vec![Fill(1); screens.len()]).split(shelf).iter())
        {
            match screen {
                Screen::Shift => shift::draw_small(surface, area, state),
                Screen::Monotonicity => monotonicity::draw_small(surface, area, state),
                Screen::Calibration => calibration::screen::draw_small(surface, area, &state.snapshot),
                Screen::Cost => cost::screen::draw_small(surface, area, &state.snapshot),
                _ => conversion::screen::draw_small(surface, area, state),
            }
            surface.on_click(area, Action::Go(screen));
        }
    }
}

struct Entry {
    subject: Subject,
    lines: Vec<Line<'static>>,
}

fn entries(findings: &[FindingText], state: &State, width: u16) -> Vec<Entry> {
    let indent = findings.iter().map(|finding| finding.id.name().len() as u16 + 2).max().unwrap_or(0);
    let entry = |(index, finding): (usize, &FindingText)| {
        let subject = Subject::Finding {
            id: finding.id,
            nth: findings[..index].iter().filter(|earlier| earlier.id == finding.id).count(),
        };
        let style = theme::of_severity(finding.severity);
        let name = Span::styled(
            finding.id.name(),
            if state.selected == Some(subject) { theme::badge(style) } else { style },
        );
        Entry { subject, lines: hanging(name, indent, &finding.summary, width) }
    };
    findings.iter().enumerate().map(entry).collect()
}

fn findings_in_short(surface: &mut Surface, area: Rect, state: &State, entries: Vec<Entry>) {
    let inner = panel(surface, area, "Findings");
    let subjects: Vec<Subject> =
        entries.iter().flat_map(|entry| entry.lines.iter().map(|_| entry.subject)).collect();
    let last_selected = subjects.iter().rposition(|&subject| state.selected == Some(subject));
    let scroll = last_selected.map_or(0, |row| (row + 1).saturating_sub(inner.height.into()));
    for (row, &subject) in inner.rows().zip(subjects.iter().skip(scroll)) {
        surface.on_click(row, Action::Select(subject));
    }
    let selectable = |(row, entry): (usize, &Entry)| Selectable { subject: entry.subject, column: 0, row };
    surface.extent.selectables.extend(entries.iter().enumerate().map(selectable));
    widgets::scrolled(surface, inner, entries.into_iter().flat_map(|entry| entry.lines).collect(), scroll);
}

/// One line each.
fn answers(snapshot: &Snapshot, width: u16) -> Vec<Line<'static>> {
    let answers = wording::answers(snapshot);
    let indent = question_width(&answers);
    let line = |answer: &AnswerText| {
        let room = usize::from(width).saturating_sub(usize::from(indent) + answer.word().len() + 2);
        // What follows a semicolon or a bracket is in the findings too.
        let gist =
            if answer.detail.chars().count() > room { answer.detail.split_once([';', '(']) } else { None };
        let detail = gist.map_or(answer.detail.clone(), |(start, _)| format!("{}.", start.trim_end()));
        Line::from_iter([
            Span::raw(format!("{:1$}", answer.question, indent.into())),
            Span::styled(
                answer.word(),
                answer.yes.map_or(theme::FAINT, |yes| if yes { theme::GOOD } else { theme::BAD }),
            ),
            Span::raw(format!(": {}", shortened(&detail, room))),
        ])
    };
    answers.iter().map(line).collect()
}

fn question_width(answers: &[AnswerText]) -> u16 {
    answers.iter().map(|answer| answer.question.chars().count() as u16 + 2).max().unwrap_or(0)
}

/// The answers and every finding, in full.
pub fn findings(surface: &mut Surface, area: Rect, state: &State) {
    let (snapshot, inner) = (&state.snapshot, panel(surface, area, "Findings"));
    let answers = wording::answers(snapshot);
    let indent = question_width(&answers).min(inner.width / 3 * 2);
    let answer = |answer: &AnswerText| {
        hanging(
            Span::styled(answer.question.clone(), theme::STRONG),
            indent,
            &format!("{}: {}", answer.word(), answer.detail),
            inner.width,
        )
    };
    let shown = if state.is_warming_up() { Vec::new() } else { wording::findings(snapshot) }.into_iter();
    let finding =
        |found| [Line::default()].into_iter().chain(why::finding(&found, inner.width.min(WIDEST_PROSE)));
    let all = answers.iter().flat_map(answer).chain(shown.flat_map(finding));
    surface.extent.scroll = widgets::scrolled(surface, inner, all.collect(), state.scroll);
}
