//! The list of lessons, and a lesson's page.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Margin, Rect, Size};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::script::Page;
use super::{Course, Place, page_lines};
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
    let (Some(page), Some(choice)) = (course.page(), course.choice()) else {
        title(surface, title_row, course);
        if course.place == Place::List {
            return list(surface, column, course);
        }
        let ending = page_lines::ending(course.lesson(), course.place == Place::Answer, column.width);
        return scroll(surface, column, [vec![Line::default()], ending].concat(), state.scroll);
    };

    let mut all = if course.place == Place::Page(0) {
        page_lines::opening(course.lesson(), column.width)
    } else {
        Vec::new()
    };
    all.extend(page_lines::words(page, column.width));
    if choice.screen.is_some() {
        // It names the machine that the screen shows, and says whether that is simulated.
        header::draw(surface, top, state);
        let most_rows = body.height.saturating_sub(LEAST_SCREEN_ROWS).max(1);
        let [words, setting_row, below] =
            rows(body, [Length(most_rows.min(all.len() as u16)), Length(1), Fill(1)]);
        setting(surface, setting_row.intersection(column), page, course.choice_number);
        let has_verdict = !matches!(state.screen, Screen::Calibration | Screen::Conversion);
        let below = if has_verdict { lines(surface, below, verdict(state, body.width)) } else { below };
        crate::app::tui::screens::draw(surface, below, state);
        return scroll(surface, words.intersection(column), all, state.scroll);
    }

    title(surface, title_row, course);
    let mut setting_line = None;
    if let Some(figure) = &choice.figure {
        all.push(Line::default());
        if page.choices.len() > 1 {
            setting_line = Some(all.len());
            all.push(Line::default());
        }
        let room = Size::new(column.width, column.height.saturating_sub(all.len() as u16));
        all.extend(page_lines::figure(&figure.draw(&state.snapshot), room, surface.palette));
    }
    scroll(surface, column, all, state.scroll);
    let row_in_view = setting_line.and_then(|line| line.checked_sub(state.scroll.min(surface.extent.scroll)));
    if let Some(row) = row_in_view.and_then(|row| column.rows().nth(row)) {
        setting(surface, row, page, course.choice_number);
    }
}

/// Lines that do not fit leave the last row to the note on how many more there are.
fn scroll(surface: &mut Surface, area: Rect, all: Vec<Line>, by: usize) {
    let note_rows = u16::from(all.len() > area.height.into() && area.height > 1);
    let furthest = scrolled(surface, Rect { height: area.height - note_rows, ..area }, all, by);
    surface.extent.scroll = surface.extent.scroll.max(furthest);
}

fn title(surface: &mut Surface, row: Rect, course: &Course) {
    let (lesson, last_page) = (course.lesson(), course.lesson().pages.len() + 1);
    let page = match course.place {
        Place::List => return Span::styled(" clockscope ", theme::STRONG).render(row, surface),
        Place::Page(number) => number + 1,
        Place::Rule | Place::Answer => last_page,
    };
    let badge = match course.lessons.len() {
        1 => " LESSON ".into(),
        _ => format!(" LESSON {} ", course.lesson_number + 1),
    };
    let progress = format!(" page {page} of {last_page} ");
    let title =
        shortened(&lesson.title, usize::from(row.width).saturating_sub(badge.len() + progress.len() + 2));
    Line::from(Span::styled(progress, theme::FAINT)).right_aligned().render(row, surface);
    Line::from_iter([" ".into(), Span::styled(badge, theme::badge(theme::DATA)), format!(" {title}").into()])
        .render(row, surface);
}

/// The first choices give way if the chosen one would not be in view.
fn setting(surface: &mut Surface, row: Rect, page: &Page, chosen: usize) {
    if page.choices.len() < 2 {
        return;
    }
    let name = Line::styled(format!("←→ {}: ", page.setting), theme::KEY);
    let label = |index: usize| {
        let style = if index == chosen { theme::badge(theme::KEY) } else { theme::PLAIN };
        Line::from(Span::styled(format!(" {} ", page.choices[index].label), style))
    };
    let fits = |first: &usize| {
        name.width() + (*first..=chosen).map(|index| label(index).width()).sum::<usize>() <= row.width.into()
    };
    let buttons = ((0..chosen).find(fits).unwrap_or(chosen)..page.choices.len())
        .map(|index| (label(index), Some(Action::Horizontal(index as isize - chosen as isize))));
    surface.buttons(row, [(name.clone(), None)].into_iter().chain(buttons));
}

fn list(surface: &mut Surface, area: Rect, course: &Course) {
    let inner = panel(surface, area, "Lessons: a few minutes each, best taken in order");
    let question = course.lesson().question.lines(inner.width);
    let [top, _] = rows(inner, [Fill(1), Length(question.len() as u16 + 1)]);
    let mut table = Table::new([Column::number(""), Column::text(""), Column::stretching("", 0)]);
    for (index, lesson) in course.lessons.iter().enumerate() {
        table.row([(index + 1).to_string(), lesson.name.clone(), lesson.title.clone()]);
    }
    let placed = table.choosing(Some(course.lesson_number)).draw(surface, top);
    for row in &placed.rows {
        let distance = row.index as isize - course.lesson_number as isize;
        surface.on_click(row.area, if distance == 0 { Action::Turn(1) } else { Action::Vertical(distance) });
    }
    let below = Rect { height: inner.bottom() - placed.below.y, ..placed.below };
    lines(surface, below, [Line::default()].into_iter().chain(question));
}
