//! What a lesson is made of.

use std::path::PathBuf;

use super::example::Example;
use super::figures::Figure;
use super::prose::Text;
use super::task::{Goal, Guess, Task};
use crate::app::base::time_reader::TimeReader;
use crate::app::run::coverage::Selection;
use crate::app::run::engine::Origin;
use crate::app::run::fault::Fault;
use crate::app::run::simulator::scenario::Scenario;
use crate::app::tui::screen::View;
use crate::counter::methods::ShiftMethod;

#[derive(Clone, Debug)]
pub struct Lesson {
    pub name: String,
    /// Its place in the built-in course, from 1.
    pub number: Option<usize>,
    pub title: String,
    /// What the lesson sets out to answer.
    pub question: Text,
    pub pages: Vec<Page>,
    pub rule: Text,
    pub quiz: Option<Quiz>,
    /// The scenario files that its machines were read from.
    pub scenario_files: Vec<PathBuf>,
}

impl Lesson {
    pub fn examples(&self) -> impl Iterator<Item = &Example> {
        self.pages.iter().filter_map(|page| page.example.as_ref())
    }
}

/// The question that a lesson ends with.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quiz {
    pub question: Text,
    pub answer: Text,
    pub guess: Option<Guess>,
}

impl Quiz {
    pub fn task(&self) -> Task<'_> {
        self.guess.as_ref().map_or(Task::Think, Task::Guess)
    }
}

#[derive(Clone, Debug)]
pub struct Page {
    pub heading: String,
    pub text: Text,
    pub example: Option<Example>,
    /// The name of what the learner changes.
    pub setting: String,
    /// At least one. The learner sees them only if there are more.
    pub choices: Vec<Choice>,
    /// Whether the choices are rising values of one quantity.
    pub is_sweep: bool,
    /// It hides the example's output and the figure.
    pub guess: Option<Guess>,
    /// It hides the figure's caption. A page with a goal has no guess and no example.
    pub goal: Option<Goal>,
}

impl Page {
    pub fn task(&self) -> Option<Task<'_>> {
        let asked = self.goal.as_ref().map(Task::Goal).or(self.guess.as_ref().map(Task::Guess));
        asked.or(self.example.as_ref().map(|_| Task::Think))
    }

    /// The right option, or the right value of the setting.
    pub fn answer(&self) -> Option<String> {
        match self.task()? {
            Task::Think => None,
            Task::Guess(guess) => Some(guess.options[guess.correct].plain()),
            Task::Goal(goal) => Some(self.choices[goal.correct].label.clone()),
        }
    }
}

/// One value of a page's setting, and what the page then shows.
#[derive(Clone, Debug)]
pub struct Choice {
    pub label: String,
    pub machine: Machine,
    pub figure: Option<Figure>,
    /// One of the explorer's screens, which a page may show in place of a figure.
    pub screen: Option<View>,
    pub method: ShiftMethod,
    pub clock: Option<TimeReader>,
    /// As typed on the Conversion screen.
    pub conversion: Vec<String>,
    /// Text that must come to be on the screen, or the lesson's words would be wrong. Tests check it.
    pub shows: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Machine {
    Live(Vec<Fault>),
    Simulated(Box<Scenario>),
}

impl Machine {
    pub fn origin(&self) -> Origin {
        let selection = Selection::Usual;
        match self.clone() {
            Self::Live(faults) => Origin::Live { selection, faults, witnesses: Default::default() },
            Self::Simulated(scenario) => Origin::Simulated { selection, scenario: *scenario },
        }
    }
}

/// The machine of a page that names none.
pub fn classroom() -> Scenario {
    Scenario::healthy("A classroom machine", (0..4).collect(), 2_000_000_000)
}
