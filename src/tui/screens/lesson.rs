//! The list of lessons, and a lesson's words above the real screen.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{figures, verdict};
use crate::tui::lessons::Course;
use crate::tui::lessons::script::Lesson;
use crate::tui::state::{Extent, Screen, State};
use crate::tui::theme;
use crate::tui::widgets::{self, WIDEST_PROSE, hanging, lines, panel, wrapped};

/// The words always get this many lines, so that the screen below stays in place.
const TEXT_LINES: usize = 3;

pub fn draw(buffer: &mut Buffer, area: Rect, state: &State, course: &Course) -> Extent {
    let (Some(page), Some(choice), Some(number)) = (course.page(), course.choice(), course.page_number)
    else {
        list(buffer, area, course);
        return Extent::default();
    };
    let (lesson, width) = (&course.lessons[course.lesson], area.width.min(WIDEST_PROSE));
    let title = Line::from_iter([
        Span::styled(format!(" {}/{} ", number + 1, lesson.pages.len() + 1), theme::FAINT),
        Span::styled(lesson.question.clone(), theme::STRONG),
    ]);
    let mut words = match course.is_at_rule() {
        true => hanging(Span::styled(" RULE ", theme::badge(theme::GOOD)), 7, &lesson.rule, width - 1),
        false => hanging("".into(), 1, &page.text, width - 1),
    };
    words.resize(words.len().max(TEXT_LINES), Line::default());
    let choices = page.choices.iter().enumerate().map(|(index, choice)| {
        Span::styled(
            format!(" {} ", choice.label),
            if index == course.choice_number { theme::badge(theme::KEY) } else { theme::PLAIN },
        )
    });
    let setting = Line::from_iter(
        [Span::styled(format!(" ←→ {}: ", page.setting), theme::KEY)].into_iter().chain(choices),
    );
    let below = lines(buffer, area, [title].into_iter().chain(words).chain([setting]));

    if let Some(figure) = choice.figure {
        figures::draw(buffer, below, figure);
        return Extent::default();
    }
    let has_verdict = !matches!(page.screen, Screen::Calibration | Screen::Conversion);
    let below = lines(buffer, below, verdict(state, area.width).into_iter().filter(|_| has_verdict));
    super::draw(buffer, below, state)
}

fn list(buffer: &mut Buffer, area: Rect, course: &Course) {
    let inner = panel(buffer, area, "Lessons: a few minutes each");
    let line = |(index, lesson): (usize, &Lesson)| {
        let style = if index == course.lesson { theme::CHOSEN } else { theme::PLAIN };
        Line::from(Span::styled(format!("{:>2}  {:13}{} ", index + 1, lesson.name, lesson.title), style))
    };
    let question = wrapped(&course.lessons[course.lesson].question, inner.width, theme::STRONG);
    let all = course.lessons.iter().enumerate().map(line).chain([Line::default()]).chain(question);
    widgets::scrolled(buffer, inner, all.collect(), (course.lesson + 3).saturating_sub(inner.height.into()));
}
