//! Reads a lesson file, as docs/lessons.md describes it.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::example::Example;
use super::figures::Figure;
use super::prose::Text;
use super::script::{Choice, Lesson, Machine, Page, Quiz, classroom};
use super::sweep;
use super::task::{Goal, Guess};
use crate::app::base::time_reader::TimeReader;
use crate::app::conversion::typed::Typed;
use crate::app::run::fault::Fault;
use crate::app::run::planting;
use crate::app::run::simulator::scenario::Scenario;
use crate::app::tui::screen::View;
use crate::counter::clocksource::Clocksource;
use crate::counter::methods::ShiftMethod;
use crate::input::text::{self, MIB};

/// Bytes. The longest built-in lesson has a hundredth of this.
const SIZE_LIMIT: u64 = MIB;
/// A handout runs a machine for each choice, so their number is limited.
const MOST_CHOICES_IN_A_LESSON: usize = 200;
/// Characters. A message may quote the file, which may have one endless line.
const LONGEST_MESSAGE: usize = 400;

#[derive(Debug, thiserror::Error)]
pub enum Mistake {
    #[error("{0}")]
    Unreadable(std::io::Error),
    #[error("line {line}: {why}")]
    AtLine { line: usize, why: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenLesson {
    title: String,
    question: Text,
    rule: Text,
    quiz: Option<Quiz>,
    page: Spanned<Vec<Spanned<WrittenPage>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenPage {
    #[serde(default)]
    heading: String,
    text: Text,
    example: Option<Example>,
    figure: Option<Figure>,
    screen: Option<Spanned<String>>,
    #[serde(default)]
    detail: bool,
    machine: Option<Spanned<String>>,
    setting: Option<String>,
    #[serde(default)]
    choices: Vec<Spanned<WrittenChoice>>,
    sweep: Option<Spanned<toml::Table>>,
    guess: Option<Guess>,
    goal: Option<WrittenGoal>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenGoal {
    question: Text,
    /// A value of the sweep, or the label of a choice.
    answer: Spanned<toml::Value>,
    /// As a choice's, for the answer.
    shows: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenChoice {
    label: String,
    figure: Option<Figure>,
    machine: Option<Spanned<String>>,
    #[serde(default)]
    faults: Vec<Spanned<String>>,
    clocksource: Option<Clocksource>,
    #[serde(default)]
    method: ShiftMethod,
    clock: Option<TimeReader>,
    #[serde(default)]
    conversion: Vec<String>,
    #[serde(default)]
    shows: String,
}

pub fn load(path: &Path) -> Result<Lesson, Mistake> {
    let name = text::printable(&path.file_stem().unwrap_or_default().to_string_lossy());
    let file = text::read(path, SIZE_LIMIT).map_err(Mistake::Unreadable)?;
    parse(&name, &file, path.parent().unwrap_or(Path::new("")))
}

/// Scenario files that the lesson names are looked for in `folder`.
pub fn parse(name: &str, file: &str, folder: &Path) -> Result<Lesson, Mistake> {
    // Web pages turn spaces into these, and no message could show the difference.
    let file = &file.replace('\u{a0}', " ");
    let mut reader = Reader { file, folder, scenario_files: Vec::new(), choices: 0 };
    let written: WrittenLesson = toml::from_str(file)
        .map_err(|error| reader.at(error.span().map_or(0, |span| span.start), error.message()))?;
    if written.page.get_ref().is_empty() {
        return Err(reader.at(written.page.span().start, "a lesson needs at least one [[page]]"));
    }
    Ok(Lesson {
        name: name.into(),
        number: None,
        title: text::printable(&written.title),
        question: written.question,
        pages: written.page.get_ref().iter().map(|page| reader.page(page)).collect::<Result<_, _>>()?,
        rule: written.rule,
        quiz: written.quiz,
        scenario_files: reader.scenario_files,
    })
}

/// Checks what the types alone cannot, and names the line of each mistake.
struct Reader<'a> {
    file: &'a str,
    folder: &'a Path,
    scenario_files: Vec<PathBuf>,
    choices: usize,
}

impl Reader<'_> {
    fn at(&self, offset: usize, why: impl ToString) -> Mistake {
        Mistake::AtLine {
            line: 1 + self.file.bytes().take(offset).filter(|&byte| byte == b'\n').count(),
            why: text::shortened(&why.to_string(), LONGEST_MESSAGE),
        }
    }

    fn page(&mut self, spanned: &Spanned<WrittenPage>) -> Result<Page, Mistake> {
        let page = spanned.get_ref();
        let implied = self.implied_choices(spanned)?;
        let written = if page.choices.is_empty() { &implied } else { &page.choices };
        let mut choices: Vec<_> =
            written.iter().map(|choice| self.choice(page, choice)).collect::<Result<_, _>>()?;
        if page.guess.is_some() && page.example.is_none() && choices[0].figure.is_none() {
            return Err(self.at(spanned.span().start, "a page's guess needs an example or a figure to hide"));
        }
        Ok(Page {
            goal: page.goal.as_ref().map(|goal| self.goal(page, goal, &mut choices)).transpose()?,
            guess: page.guess.clone(),
            is_sweep: page.sweep.is_some(),
            heading: text::printable(&page.heading),
            text: page.text.clone(),
            example: page.example.clone(),
            setting: page.setting.as_deref().map_or("Setting".into(), text::printable),
            choices,
        })
    }

    /// Those of a page that lists none: one for each value of its sweep, or else the page itself.
    fn implied_choices(
        &self,
        spanned: &Spanned<WrittenPage>,
    ) -> Result<Vec<Spanned<WrittenChoice>>, Mistake> {
        let page = spanned.get_ref();
        let Some(sweep) = &page.sweep else {
            return Ok(vec![Spanned::new(spanned.span(), Default::default())]);
        };
        if !page.choices.is_empty() || page.figure.is_some() {
            return Err(self.at(sweep.span().start, "a sweep takes the place of a page's figure and choices"));
        }
        let values = sweep::expand(sweep.get_ref()).map_err(|why| self.at(sweep.span().start, why))?;
        let choice = |(label, figure)| WrittenChoice { label, figure: Some(figure), ..Default::default() };
        Ok(values.into_iter().map(|value| Spanned::new(sweep.span(), choice(value))).collect())
    }

    fn goal(&self, page: &WrittenPage, goal: &WrittenGoal, choices: &mut [Choice]) -> Result<Goal, Mistake> {
        let (answer, offset) = (goal.answer.get_ref(), goal.answer.span().start);
        if choices.len() < 2 || page.screen.is_some() || page.example.is_some() || page.guess.is_some() {
            let why = "a goal needs a sweep or choices of a figure, on a page with no example and no guess";
            return Err(self.at(offset, why));
        }
        let is_meant =
            |choice: &Choice| answer.as_str() == Some(&choice.label) || sweep::label(answer) == choice.label;
        let correct = choices.iter().position(is_meant).ok_or_else(|| {
            let labels: Vec<_> = choices.iter().map(|choice| choice.label.as_str()).collect();
            self.at(offset, format!("the goal's answer must be one of these: {}", labels.join("; ")))
        })?;
        goal.shows.iter().for_each(|shows| choices[correct].shows.clone_from(shows));
        Ok(Goal { question: goal.question.clone(), correct })
    }

    fn choice(&mut self, page: &WrittenPage, spanned: &Spanned<WrittenChoice>) -> Result<Choice, Mistake> {
        let (choice, offset) = (spanned.get_ref(), spanned.span().start);
        self.choices += 1;
        if self.choices > MOST_CHOICES_IN_A_LESSON {
            let why = format!("a lesson may have {MOST_CHOICES_IN_A_LESSON} pages and choices in all");
            return Err(self.at(offset, why));
        }
        let (figure, screen) = (choice.figure.clone().or(page.figure.clone()), self.screen(page)?);
        match (&figure, screen) {
            (Some(_), Some(_)) => return Err(self.at(offset, "a page shows a figure or a screen, not both")),
            (None, None) if !page.choices.is_empty() => {
                let why = "this choice has nothing to show; give it a figure, or give its page a figure or a screen";
                return Err(self.at(offset, why));
            }
            _ => {}
        }
        Ok(Choice {
            label: text::printable(&choice.label),
            machine: self.machine(choice.machine.as_ref().or(page.machine.as_ref()), choice)?,
            figure,
            screen,
            method: choice.method,
            clock: choice.clock,
            conversion: choice.conversion.iter().map(|typed| with_unit(typed)).collect(),
            shows: choice.shows.clone(),
        })
    }

    fn screen(&self, page: &WrittenPage) -> Result<Option<View>, Mistake> {
        let Some(name) = &page.screen else { return Ok(None) };
        let view: View = name.get_ref().parse().map_err(|choose_from| {
            self.at(name.span().start, format!("there is no screen '{}'; {choose_from}", name.get_ref()))
        })?;
        Ok(Some(View { in_detail: view.in_detail || page.detail, ..view }))
    }

    fn machine(
        &mut self,
        name: Option<&Spanned<String>>,
        choice: &WrittenChoice,
    ) -> Result<Machine, Mistake> {
        let mut scenario = match name {
            Some(name) if name.get_ref().eq_ignore_ascii_case("live") => {
                if choice.clocksource.is_some() {
                    return Err(self.at(name.span().start, "only a simulated machine takes a clocksource"));
                }
                let faults = choice.faults.iter().map(|fault| self.fault(fault));
                return faults.collect::<Result<_, _>>().map(Machine::Live);
            }
            Some(name) => self.scenario(name)?,
            None => classroom(),
        };
        for written in &choice.faults {
            scenario.faults.push(self.fault(written)?);
            planting::check(&scenario.faults, &scenario.cpus, scenario.hz as f64)
                .map_err(|error| self.at(written.span().start, error))?;
        }
        scenario.clocksource = choice.clocksource.clone().unwrap_or(scenario.clocksource);
        Ok(Machine::Simulated(Box::new(scenario)))
    }

    fn fault(&self, written: &Spanned<String>) -> Result<Fault, Mistake> {
        written.get_ref().parse().map_err(|error| self.at(written.span().start, error))
    }

    /// A name that ends in `.toml` is a file beside the lesson. Any other is a built-in machine.
    fn scenario(&mut self, written: &Spanned<String>) -> Result<Scenario, Mistake> {
        let name = written.get_ref();
        let path = if name.ends_with(".toml") { self.folder.join(name) } else { name.into() };
        let scenario = Scenario::load(&path.to_string_lossy())
            .map_err(|error| self.at(written.span().start, format!("machine '{name}': {error}")))?;
        self.scenario_files.extend(path.is_file().then_some(path));
        Ok(scenario)
    }
}

/// In a lesson file, a number without a unit that is too large for a bit shift is a frequency.
fn with_unit(typed: &str) -> String {
    let in_hertz = format!("{typed}Hz");
    if Typed::read(typed).is_err() && Typed::read(&in_hertz).is_ok() { in_hertz } else { typed.into() }
}
