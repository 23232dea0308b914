//! The list of lessons, and a lesson's page.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::page_lines::{PageLines, marking};
use super::task::Task;
use super::{Course, Place, setting};
use crate::app::base::theme;
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{WIDEST_PROSE, lines, panel, rows, scrolled, shortened};
use crate::app::tui::header;
use crate::app::tui::screens::verdict;
use crate::app::tui::state::{Action, Screen, State};
use crate::app::tui::surface::Surface;

/// One of the explorer's screens keeps this many rows, however long the words above it are.
const LEAST_SCREEN_ROWS: u16 = 12;

/// `top` is the row of the header.
pub fn draw(surface: &mut Surface, top: Rect, body: Rect, state: &State, course: &Course) {
    let column = body.centered_horizontally(Length(WIDEST_PROSE + 2)).inner(Margin::new(1, 0));
    let title_row = top.centered_horizontally(Length(WIDEST_PROSE + 2));
    let mut all = PageLines::default();
    let (Some(page), Some(choice)) = (course.page(), course.choice()) else {
        title(surface, title_row, course);
        if course.place == Place::List {
            return list(surface, column, course);
        }
        all.ending(course.lesson(), course.attempt(), column.width);
        return scroll(surface, column, all, state.scroll);
    };

    if course.place == Place::Page(0) {
        all.opening(course.lesson(), column.width);
    }
    all.words(page, course.attempt(), column.width);
    let is_covered = matches!(course.open_task(), Some(Task::Think | Task::Guess(_)));
    if choice.screen.is_some() && !is_covered {
        // It names the machine that the screen shows, and says whether that is simulated.
        header::draw(surface, top, state);
        let most_rows = body.height.saturating_sub(LEAST_SCREEN_ROWS).max(1);
        let [words, setting_row, below] =
            rows(body, [Length(most_rows.min(all.lines.len() as u16)), Length(1), Fill(1)]);
        setting::draw(surface, setting_row.intersection(column), page, course.choice_number);
        let has_verdict = !matches!(state.screen, Screen::Calibration | Screen::Conversion);
        let below = if has_verdict { lines(surface, below, verdict(state, body.width)) } else { below };
        crate::app::tui::screens::draw(surface, below, state);
        return scroll(surface, words.intersection(column), all, state.scroll);
    }

    title(surface, title_row, course);
    let mut setting_line = None;
    if let (Some(figure), false) = (&choice.figure, is_covered) {
        // Under an example, the marking stands by its output.
        all.lines.push(if page.example.is_none() {
            marking(page, course.attempt())
        } else {
            Line::default()
        });
        if page.choices.len() > 1 {
            setting_line = Some(all.lines.len());
            all.gap();
        }
        all.figure(course, &figure.draw(&state.snapshot), column.as_size(), surface.palette);
    }
    scroll(surface, column, all, state.scroll);
    if let Some(row) = setting_line.and_then(|line| row_of(surface, column, line, state.scroll)) {
        setting::draw(surface, row, page, course.choice_number);
    }
}

/// Where a line is, if it is in view.
fn row_of(surface: &Surface, area: Rect, line: usize, scroll: usize) -> Option<Rect> {
    area.rows().nth(line.checked_sub(scroll.min(surface.extent.scroll))?)
}

/// Lines that do not fit leave the last row to the note on how many more there are.
fn scroll(surface: &mut Surface, area: Rect, PageLines { lines, clicks }: PageLines, by: usize) {
    let note_rows = u16::from(lines.len() > area.height.into() && area.height > 1);
    let area = Rect { height: area.height - note_rows, ..area };
    let furthest = scrolled(surface, area, lines, by);
    surface.extent.scroll = surface.extent.scroll.max(furthest);
    for (line, action) in clicks {
        row_of(surface, area, line, by).into_iter().for_each(|row| surface.on_click(row, action));
    }
}

fn title(surface: &mut Surface, row: Rect, course: &Course) {
    let (lesson, last_page) = (course.lesson(), course.lesson().pages.len() + 1);
    let page = match course.place {
        Place::List => return Span::styled(" clockscope ", theme::STRONG).render(row, surface),
        Place::Page(number) => number + 1,
        Place::Rule => last_page,
    };
    let badge = lesson.number.map_or(" LESSON ".into(), |number| format!(" LESSON {number} "));
    let progress = format!(" page {page} of {last_page} ");
    let title =
        shortened(&lesson.title, usize::from(row.width).saturating_sub(badge.len() + progress.len() + 2));
    Line::from(Span::styled(progress, theme::FAINT)).right_aligned().render(row, surface);
    Line::from_iter([" ".into(), Span::styled(badge, theme::badge(theme::DATA)), format!(" {title}").into()])
        .render(row, surface);
}

fn list(surface: &mut Surface, area: Rect, course: &Course) {
    let inner = panel(surface, area, "Lessons: a few minutes each, best taken in order");
    let question = course.lesson().question.lines(inner.width);
    let [top, _] = rows(inner, [Fill(1), Length(question.len() as u16 + 1)]);
    let mut table = Table::new([Column::number(""), Column::text(""), Column::stretching("", 0)]);
    for lesson in &course.lessons {
        table.row([lesson.number.unwrap_or(1).to_string(), lesson.name.clone(), lesson.title.clone()]);
    }
    let placed = table.choosing(Some(course.lesson_number)).draw(surface, top);
    for row in &placed.rows {
        let distance = row.index as isize - course.lesson_number as isize;
        surface.on_click(row.area, if distance == 0 { Action::Turn(1) } else { Action::Vertical(distance) });
    }
    let below = Rect { height: inner.bottom() - placed.below.y, ..placed.below };
    lines(surface, below, [Line::default()].into_iter().chain(question));
}
