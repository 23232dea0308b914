//! The parts of a lesson as lines for the screen.

use ratatui::layout::Size;
use ratatui::text::{Line, Span};

use super::example::Example;
use super::figures::Drawing;
use super::pictures;
use super::prose::Text;
use super::script::{Lesson, Page};
use crate::app::base::palette::Palette;
use crate::app::base::theme;

/// The question that the lesson sets out to answer.
pub fn opening(lesson: &Lesson, width: u16) -> Vec<Line<'static>> {
    let question = lesson.question.lines(width).into_iter().map(|line| line.style(theme::OTHER_DATA));
    question.chain([Line::default()]).collect()
}

/// All that stands above the page's setting and figure.
pub fn words(page: &Page, width: u16) -> Vec<Line<'static>> {
    let heading = (!page.heading.is_empty()).then(|| Line::styled(page.heading.clone(), theme::STRONG));
    let example = page.example.iter().flat_map(|example| example_lines(example, width));
    heading.into_iter().chain(page.text.lines(width)).chain(example).collect()
}

fn example_lines(example: &Example, width: u16) -> Vec<Line<'static>> {
    let rule = || Span::styled("│ ", theme::FAINT);
    let code = example.code.0.iter().map(|line| {
        let (code, comment) = line.split_at(line.find("//").unwrap_or(line.len()));
        Line::from_iter([rule(), Span::styled(code.to_owned(), theme::DATA), Span::raw(comment.to_owned())])
    });
    let output = example
        .output
        .0
        .iter()
        .map(|line| Line::from_iter([rule(), Span::styled(line.clone(), theme::STRONG)]));
    [Line::default()]
        .into_iter()
        .chain(code)
        .chain([Line::styled(example.output_title(), theme::FAINT)])
        .chain(output)
        .chain([Line::default()])
        .chain(example.comment.lines(width))
        .collect()
}

/// The figure, and below it what it shows in words.
pub fn figure(drawing: &Drawing, room: Size, palette: Palette) -> Vec<Line<'static>> {
    /// Kept free for the words even if they need less, so that a chart keeps its size when the setting changes.
    const OUTCOME_ROWS: usize = 2;
    let outcome = Text::parse(&drawing.outcome).lines(room.width);
    let height = room.height.saturating_sub(outcome.len().max(OUTCOME_ROWS) as u16);
    [pictures::rows_of(&pictures::in_characters(drawing, Size { height, ..room }, palette)), outcome].concat()
}

/// The rule, the question, and the answer or how to uncover it.
pub fn ending(lesson: &Lesson, is_answered: bool, width: u16) -> Vec<Line<'static>> {
    let part = |name: &str, style, text: &Text| {
        [vec![Line::from(Span::styled(format!(" {name} "), theme::badge(style)))], text.lines(width)].concat()
    };
    let mut parts = vec![part("RULE", theme::GOOD, &lesson.rule)];
    if let Some(quiz) = &lesson.quiz {
        parts.push(part("QUESTION", theme::DATA, &quiz.question));
        parts.push(match is_answered {
            true => part("ANSWER", theme::DATA, &quiz.answer),
            false => vec![Line::styled("Think it over, then press Enter for the answer.", theme::FAINT)],
        });
    }
    parts.join(&Line::default())
}
