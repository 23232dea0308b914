//! Lessons as a document, with or without their answers.

use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};

use super::figures::{Drawing, Picture};
use super::prose::Text;
use super::script::{Choice, Lesson, Machine, Page, classroom};
use super::task::{Guess, Task};
use super::{glossary, pictures};
use crate::app::base::chart::{Chart, RangeChart};
use crate::app::base::document::{Block, Emphasis, Phrase};
use crate::app::base::figure::Figure;
use crate::app::base::format::Content;
use crate::app::base::palette::{Depth, Palette};
use crate::app::base::widgets::lines;
use crate::app::run::engine::Engine;
use crate::app::run::plan::Plan;
use crate::app::run::settings::{Scope, Settings};
use crate::app::run::snapshot::Snapshot;
use crate::app::run::source::SourceCommand;
use crate::app::tui::screen::View;
use crate::app::tui::screens;
use crate::app::tui::state::State;
use crate::app::tui::surface::Surface;
use crate::counter::units::{Nanos, SECOND};

const FIGURE_SIZE: Size = Size::new(78, 14);
const SCREEN_SIZE: Size = Size::new(80, 22);
/// A real machine is watched for long enough to have every figure, and a simulated one until early faults have struck.
const LIVE_TIME: Nanos = 3 * SECOND;
const SIMULATED_TIME: Nanos = 4 * SECOND;

const COURSE_TITLE: &str = "How a computer tells the time, and how that goes wrong";
const INTRODUCTION: &str = "clockscope is a tool that tests whether a Linux machine's clocks can be trusted. \
    This course comes with it, and is for anyone who can read a little C. Each lesson needs only the ones before it. \
    It shows a few lines of C that go wrong, asks you to guess, explains why, and ends with a rule and a question. A new term is marked \
    where it is defined, and the glossary at the end repeats every definition.

    The examples are the body of a `main` function, for Linux on an x86-64 processor. To get a whole program that you \
    can compile, run a command such as `clockscope learn tsc --example`.

    Each figure's title says where its numbers come from. \"Model\" is a calculation with typical numbers, \
    \"Simulated\" is a measurement of a made-up machine, and \"This machine\" was measured where this handout was made. \
    To take the lessons on your own machine, run `clockscope learn` in a terminal.";

pub struct Handout {
    pub title: String,
    pub blocks: Vec<Block>,
}

impl Content for Handout {
    fn blocks(&self) -> Vec<Block> {
        self.blocks.clone()
    }

    fn title(&self) -> String {
        self.title.clone()
    }
}

/// Makes handouts, and runs the machines that their figures need.
pub struct Writer {
    /// If not, the classroom machine stands in for the real one, and is labelled as simulated.
    can_measure: bool,
    palette: Palette,
    has_answers: bool,
    /// Only the real machine is worth keeping: measuring it takes real time.
    measured: Vec<(Machine, Snapshot)>,
    blocks: Vec<Block>,
}

impl Writer {
    pub fn new(can_measure: bool, ascii: bool) -> Self {
        let palette = Palette { depth: Depth::Monochrome, ascii };
        Self { can_measure, palette, has_answers: true, measured: Vec::new(), blocks: Vec::new() }
    }

    /// Without them, it leaves out all that the screen hides until the learner has answered.
    pub fn with_answers(self, has_answers: bool) -> Self {
        Self { has_answers, ..self }
    }

    pub fn course(mut self, lessons: &[Lesson]) -> anyhow::Result<Handout> {
        self.blocks.push(Block::Title(COURSE_TITLE.into()));
        self.prose(&Text::parse(INTRODUCTION));
        self.blocks.push(contents(lessons));
        for lesson in lessons {
            self.blocks.push(Block::Heading(format!(
                "Lesson {}: {}",
                lesson.number.unwrap_or(1),
                lesson.title
            )));
            self.pages(lesson)?;
        }
        self.answers(lessons);
        self.blocks.push(Block::Heading("Glossary".into()));
        self.prose(&glossary::entries(&glossary::terms()));
        Ok(Handout { title: COURSE_TITLE.into(), blocks: self.blocks })
    }

    pub fn lesson(mut self, lesson: &Lesson) -> anyhow::Result<Handout> {
        self.blocks.push(Block::Title(lesson.title.clone()));
        self.pages(lesson)?;
        self.answers(std::slice::from_ref(lesson));
        Ok(Handout { title: lesson.title.clone(), blocks: self.blocks })
    }

    fn prose(&mut self, text: &Text) {
        self.blocks.extend(text.paragraphs.iter().cloned().map(Block::Prose));
    }

    fn pages(&mut self, lesson: &Lesson) -> anyhow::Result<()> {
        self.prose(&lesson.question);
        for page in &lesson.pages {
            self.page(page)?;
        }
        let quiz = lesson.quiz.iter().map(|quiz| ("Question", &quiz.question));
        for (name, text) in [("Rule", &lesson.rule)].into_iter().chain(quiz) {
            self.blocks.push(Block::Subheading(name.into()));
            self.prose(text);
        }
        lesson.quiz.iter().flat_map(|quiz| &quiz.guess).for_each(|guess| self.guess(guess));
        Ok(())
    }

    fn guess(&mut self, guess: &Guess) {
        self.prose(&guess.question);
        let options =
            guess.options.iter().enumerate().map(|(position, option)| (letter(position), option.plain()));
        self.blocks.push(Block::Facts(options.collect()));
    }

    /// They come after all the lessons, so that a teacher can hold them back.
    fn answers(&mut self, lessons: &[Lesson]) {
        if !self.has_answers {
            return;
        }
        let quizzes: Vec<_> = lessons
            .iter()
            .filter_map(|lesson| Some((lesson.number.unwrap_or(1), lesson.quiz.as_ref()?)))
            .collect();
        if !quizzes.is_empty() {
            self.blocks.push(Block::Heading(if quizzes.len() > 1 { "Answers" } else { "Answer" }.into()));
        }
        for (number, quiz) in quizzes {
            self.blocks.extend((lessons.len() > 1).then(|| Block::Subheading(format!("To lesson {number}"))));
            quiz.guess
                .iter()
                .for_each(|guess| self.strong(format!("The answer is {}.", letter(guess.correct))));
            self.prose(&quiz.answer);
        }
    }

    fn page(&mut self, page: &Page) -> anyhow::Result<()> {
        self.blocks.extend((!page.heading.is_empty()).then(|| Block::Subheading(page.heading.clone())));
        self.prose(&page.text);
        if let Some(example) = &page.example {
            let lines = example.shown_code(self.has_answers).into_iter().map(String::from).collect();
            self.blocks.push(Block::Code { language: "c", lines });
        }
        match page.task() {
            Some(Task::Guess(guess)) => self.guess(guess),
            Some(Task::Goal(goal)) => {
                self.prose(&goal.question);
                let labels: Vec<_> = page.choices.iter().map(|choice| choice.label.as_str()).collect();
                self.blocks.push(Block::Paragraph(format!("{}: {}.", page.setting, labels.join("; "))));
            }
            Some(Task::Think) if !self.has_answers => {
                self.blocks.push(Block::Paragraph("What does it print?".into()))
            }
            _ => {}
        }
        if self.has_answers {
            page.answer().into_iter().for_each(|answer| self.strong(format!("The answer: {answer}")));
        } else if matches!(page.task(), Some(Task::Think | Task::Guess(_))) {
            return Ok(());
        }
        if let Some(example) = &page.example {
            self.blocks.extend([
                Block::Paragraph(example.output_title().into()),
                Block::Code { language: "text", lines: example.output.0.clone() },
            ]);
            self.prose(&example.comment);
        }
        for choice in printed_choices(page, self.has_answers) {
            if page.choices.len() > 1 {
                self.strong(format!("{}: {}", page.setting, choice.label));
            }
            if let Some(figure) = &choice.figure {
                let mut drawing = figure.draw_with(|| self.snapshot(choice))?;
                if page.goal.is_some() && !self.has_answers {
                    drawing.outcome.clear();
                }
                self.drawing(drawing);
            }
            if let Some(view) = choice.screen {
                let snapshot = self.snapshot(choice)?;
                self.screen(snapshot, view, choice);
            }
        }
        Ok(())
    }

    fn strong(&mut self, text: String) {
        self.blocks.push(Block::Prose(vec![Phrase { emphasis: Emphasis::Strong, text }]));
    }

    fn drawing(&mut self, drawing: Drawing) {
        let as_text = self.text_of(pictures::in_characters(&drawing, FIGURE_SIZE, self.palette));
        let title = drawing.labelled_title();
        match drawing.picture {
            Picture::Chart(chart) => {
                let figure = Box::new(Figure::Chart(Chart { title, ..chart }));
                self.blocks.push(Block::Figure { figure, as_text })
            }
            Picture::Ranges(chart) => {
                let figure = Box::new(Figure::Ranges(RangeChart { title, ..chart }));
                self.blocks.push(Block::Figure { figure, as_text })
            }
            Picture::Table(table) => self.blocks.extend([Block::Paragraph(title), Block::Table(table)]),
            Picture::NotYet => {}
        }
        self.prose(&Text::parse(&drawing.outcome));
    }

    fn screen(&mut self, snapshot: Snapshot, view: View, choice: &Choice) {
        let banner = crate::app::report::Report::of(&snapshot).banner();
        self.blocks.push(Block::Label(banner.unwrap_or("Measured on this machine".into())));
        let mut state = State::new(snapshot);
        let refusal = state.stage(view, choice);
        let area = Rect::new(0, 0, SCREEN_SIZE.width, SCREEN_SIZE.height);
        let mut buffer = Buffer::empty(area);
        let below = lines(&mut buffer, area, screens::verdict(&state, area.width));
        screens::draw(&mut Surface::new(&mut buffer, self.palette), below, &state);
        self.blocks.push(Block::Verbatim(self.text_of(buffer)));
        self.blocks.extend(refusal.map(Block::Paragraph));
    }

    /// Braille dots become ASCII, since few fonts for print or the web give them the width of a letter.
    fn text_of(&self, mut buffer: Buffer) -> Vec<String> {
        let mut in_ascii = buffer.clone();
        Palette { ascii: true, ..self.palette }.restrict(&mut in_ascii);
        self.palette.restrict(&mut buffer);
        for (cell, plain) in buffer.content.iter_mut().zip(in_ascii.content) {
            if cell.symbol().starts_with(|symbol| ('\u{2800}'..='\u{28ff}').contains(&symbol)) {
                *cell = plain;
            }
        }
        pictures::rows_of(&buffer).iter().map(|row| row.to_string().trim_end().to_owned()).collect()
    }

    fn snapshot(&mut self, choice: &Choice) -> anyhow::Result<Snapshot> {
        let (machine, time) = match &choice.machine {
            Machine::Live(_) if self.can_measure => (choice.machine.clone(), LIVE_TIME),
            Machine::Live(_) => (Machine::Simulated(Box::new(classroom())), SIMULATED_TIME),
            simulated => (simulated.clone(), SIMULATED_TIME),
        };
        let is_enough = |(measured, snapshot): &&(Machine, Snapshot)| {
            *measured == machine && snapshot.shifts_by(choice.method).is_some()
        };
        if let Some((_, snapshot)) = self.measured.iter().find(is_enough) {
            return Ok(snapshot.clone());
        }
        let mut engine = Engine::start(&machine.origin(), Plan::Explore, Settings::new(Scope::Everything))?;
        engine.command(SourceCommand::AlsoUse(choice.method))?;
        let snapshot = engine.run(|due| due < time)?;
        if let Machine::Live(_) = machine {
            self.measured.push((machine, snapshot.clone()));
        }
        Ok(snapshot)
    }
}

fn letter(position: usize) -> String {
    format!("({})", char::from(b'a' + position as u8))
}

/// Of a sweep only its ends are printed, and the value that is asked for.
pub fn printed_choices(page: &Page, has_answers: bool) -> impl Iterator<Item = &Choice> {
    let answer = if has_answers { page.goal.as_ref().map(|goal| goal.correct) } else { None };
    let is_printed =
        move |index| !page.is_sweep || [0, page.choices.len() - 1].contains(&index) || answer == Some(index);
    page.choices.iter().enumerate().filter(move |&(index, _)| is_printed(index)).map(|(_, choice)| choice)
}

pub fn contents(lessons: &[Lesson]) -> Block {
    let row = |lesson: &Lesson| {
        vec![lesson.number.unwrap_or(1).to_string(), lesson.name.clone(), lesson.title.clone()]
    };
    Block::table(&[">", "Lesson", "Subject"], lessons.iter().map(row))
}
