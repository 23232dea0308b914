//! The parts of a lesson as lines for the screen.

use ratatui::layout::Size;
use ratatui::text::{Line, Span};

use super::example::Example;
use super::figures::Drawing;
use super::prose::Text;
use super::script::{Lesson, Page};
use super::task::{Attempt, Guess, Task};
use super::{Course, pictures};
use crate::app::base::palette::Palette;
use crate::app::base::theme;
use crate::app::tui::state::Action;

/// Lines, and what a click on some of them does.
#[derive(Default)]
pub struct PageLines {
    pub lines: Vec<Line<'static>>,
    /// By the line's place.
    pub clicks: Vec<(usize, Action)>,
}

impl PageLines {
    /// The question that the lesson sets out to answer.
    pub fn opening(&mut self, lesson: &Lesson, width: u16) {
        self.lines.extend(asking(&lesson.question, width));
        self.gap();
    }

    pub fn gap(&mut self) {
        self.lines.push(Line::default());
    }

    /// All that stands above the page's setting and figure.
    pub fn words(&mut self, page: &Page, attempt: Attempt, width: u16) {
        self.lines
            .extend((!page.heading.is_empty()).then(|| Line::styled(page.heading.clone(), theme::STRONG)));
        self.lines.extend(page.text.lines(width));
        if let Some(example) = &page.example {
            self.gap();
            self.lines.extend(example.shown_code(attempt.is_done()).into_iter().map(code_line));
        }
        match (page.task(), &page.example) {
            (Some(Task::Think), _) if !attempt.is_done() => {
                self.gap();
                self.lines.push(Line::styled(
                    "What does it print? Think it over, then press Enter.",
                    theme::OTHER_DATA,
                ));
            }
            (Some(Task::Guess(guess)), _) if !attempt.is_done() => {
                self.gap();
                self.guess(guess, attempt, width);
            }
            (_, Some(example)) => self.output(example, marking(page, attempt), width),
            _ => {}
        }
    }

    fn output(&mut self, example: &Example, marking: Line<'static>, width: u16) {
        let output = |line: &String| Line::from_iter([margin(), Span::styled(line.clone(), theme::STRONG)]);
        self.lines.push(Line::styled(example.output_title(), theme::FAINT));
        self.lines.extend(example.output.0.iter().map(output));
        self.lines.push(marking);
        self.lines.extend(example.comment.lines(width));
    }

    fn guess(&mut self, guess: &Guess, attempt: Attempt, width: u16) {
        self.lines.extend(with_keys(asking(&guess.question, width), "↑↓", attempt, width));
        for (position, option) in guess.options.iter().enumerate() {
            let is_marked = attempt.marked() == Some(position);
            let distance = position as isize - attempt.marked().map_or(-1, |marked| marked as isize);
            for (row, line) in option.lines(width.saturating_sub(5)).into_iter().enumerate() {
                let sign = if row > 0 {
                    "     "
                } else if is_marked {
                    " (●) "
                } else {
                    " ( ) "
                };
                let line = Line::from_iter([Span::styled(sign, theme::KEY)].into_iter().chain(line.spans));
                let click = if is_marked { Action::Turn(1) } else { Action::Horizontal(distance) };
                self.clicks.push((self.lines.len(), click));
                self.lines.push(if is_marked { line.style(theme::STRONG) } else { line });
            }
        }
    }

    /// The figure, and below it the open goal or else what it shows in words.
    pub fn figure(&mut self, course: &Course, drawing: &Drawing, room: Size, palette: Palette) {
        /// Kept free for the words even if they need less, so that a chart keeps its size when the setting changes.
        const ROWS_BELOW: usize = 2;
        let below = match course.open_task() {
            Some(Task::Goal(goal)) => {
                with_keys(asking(&goal.question, room.width), "←→", course.attempt(), room.width)
            }
            _ => Text::parse(&drawing.outcome).lines(room.width),
        };
        let height = room.height.saturating_sub((self.lines.len() + below.len().max(ROWS_BELOW)) as u16);
        self.lines.extend(pictures::rows_of(&pictures::in_characters(
            drawing,
            Size { height, ..room },
            palette,
        )));
        self.lines.extend(below);
    }

    /// The rule, the question, and the answer or the way to it.
    pub fn ending(&mut self, lesson: &Lesson, attempt: Attempt, width: u16) {
        let badge = |name: &str, style| Span::styled(format!(" {name} "), theme::badge(style));
        self.lines.extend([Line::default(), badge("RULE", theme::GOOD).into()]);
        self.lines.extend(lesson.rule.lines(width));
        let Some(quiz) = &lesson.quiz else { return };
        self.lines.extend([Line::default(), badge("QUESTION", theme::DATA).into()]);
        self.lines.extend(quiz.question.lines(width));
        self.gap();
        match (attempt, &quiz.guess) {
            (Attempt::Done(given), guess) => {
                let marked = guess.as_ref().zip(given).map(|(guess, given)| mark(given == guess.correct));
                self.lines.push(Line::from_iter(
                    [badge("ANSWER", theme::DATA), " ".into()].into_iter().chain(marked),
                ));
                self.lines.extend(quiz.answer.lines(width));
            }
            (_, Some(guess)) => self.guess(guess, attempt, width),
            _ => {
                self.lines.push(Line::styled("Think it over, then press Enter for the answer.", theme::FAINT))
            }
        }
    }
}

fn margin() -> Span<'static> {
    Span::styled("│ ", theme::FAINT)
}

fn code_line(line: &str) -> Line<'static> {
    let (code, comment) = line.split_at(line.find("//").unwrap_or(line.len()));
    Line::from_iter([margin(), Span::styled(code.to_owned(), theme::DATA), Span::raw(comment.to_owned())])
}

fn asking(question: &Text, width: u16) -> Vec<Line<'static>> {
    question.lines(width).into_iter().map(|line| line.style(theme::OTHER_DATA)).collect()
}

/// Says how to answer, on the question's last line if there is room.
fn with_keys(
    mut question: Vec<Line<'static>>,
    keys: &str,
    attempt: Attempt,
    width: u16,
) -> Vec<Line<'static>> {
    let hint = match attempt {
        Attempt::Reminded => Span::styled(format!("First choose: {keys}"), theme::badge(theme::DOUBTFUL)),
        _ => Span::styled(format!("({keys}, then Enter)"), theme::KEY),
    };
    match question.last_mut() {
        Some(last) if last.width() + hint.width() < width.into() => last.spans.extend([" ".into(), hint]),
        _ => question.push(hint.into()),
    }
    question
}

fn mark(is_right: bool) -> Span<'static> {
    match is_right {
        true => Span::styled("Right.", theme::GOOD.patch(theme::STRONG)),
        false => Span::styled("Not quite.", theme::DOUBTFUL.patch(theme::STRONG)),
    }
}

/// Whether the learner's answer was right, and if not, what is. Empty where none was given.
pub fn marking(page: &Page, attempt: Attempt) -> Line<'static> {
    let (Attempt::Done(given @ Some(_)), Some(answer)) = (attempt, page.answer()) else {
        return Line::default();
    };
    let is_right = given == page.task().and_then(Task::correct);
    Line::from_iter([mark(is_right), Span::raw(format!(" The answer: {answer}"))])
}
