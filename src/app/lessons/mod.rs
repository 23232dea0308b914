//! The lessons, and the learner's place in them.

pub mod catalog;
pub mod command;
pub mod example;
pub mod explanation;
pub mod figures;
pub mod file;
pub mod glossary;
pub mod handout;
pub mod mystery;
pub mod page_lines;
pub mod pictures;
pub mod prose;
pub mod screen;
pub mod script;
pub mod setting;
pub mod sweep;
pub mod task;
pub mod values;

use std::collections::BTreeMap;

use self::script::{Choice, Lesson, Machine, Page, Quiz};
use self::task::{Attempt, Task};
use crate::app::base::stepping::moved;
use crate::app::run::engine::Origin;

/// Where in a lesson the learner is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// In the list of lessons.
    List,
    Page(usize),
    /// After the last page: the rule, and the question if the lesson has one.
    Rule,
}

pub struct Course {
    pub lessons: Vec<Lesson>,
    pub lesson_number: usize,
    pub place: Place,
    pub choice_number: usize,
    /// By the lesson and the place in it, so that an answer stays uncovered when the learner turns back.
    attempts: BTreeMap<(usize, Place), Attempt>,
    running: Option<Machine>,
}

impl Course {
    /// Opens a lesson, or else the list.
    pub fn new(lessons: Vec<Lesson>, lesson: Option<usize>) -> Self {
        Self {
            lessons,
            lesson_number: lesson.unwrap_or(0),
            place: lesson.map_or(Place::List, |_| Place::Page(0)),
            choice_number: 0,
            attempts: BTreeMap::new(),
            running: None,
        }
    }

    pub fn lesson(&self) -> &Lesson {
        &self.lessons[self.lesson_number]
    }

    pub fn page(&self) -> Option<&Page> {
        match self.place {
            Place::Page(number) => self.lesson().pages.get(number),
            _ => None,
        }
    }

    pub fn choice(&self) -> Option<&Choice> {
        self.page()?.choices.get(self.choice_number)
    }

    pub fn task(&self) -> Option<Task<'_>> {
        match self.place {
            Place::List => None,
            Place::Page(_) => self.page()?.task(),
            Place::Rule => self.lesson().quiz.as_ref().map(Quiz::task),
        }
    }

    pub fn attempt(&self) -> Attempt {
        self.attempts.get(&(self.lesson_number, self.place)).copied().unwrap_or_default()
    }

    fn set_attempt(&mut self, attempt: Attempt) {
        self.attempts.insert((self.lesson_number, self.place), attempt);
    }

    /// The task, until the learner has answered it.
    pub fn open_task(&self) -> Option<Task<'_>> {
        if self.attempt().is_done() { None } else { self.task() }
    }

    pub fn is_guessing(&self) -> bool {
        matches!(self.open_task(), Some(Task::Guess(_)))
    }

    /// Going on first answers an open task. Past either end lies the list, with the next lesson chosen once this one is done.
    pub fn turn(&mut self, by: isize) {
        if let (1.., Some(task)) = (by, self.open_task()) {
            return self.set_attempt(match (task, self.attempt().marked()) {
                (Task::Think, _) => Attempt::Done(None),
                (_, None) => Attempt::Reminded,
                (_, marked) => Attempt::Done(marked),
            });
        }
        let lesson = self.lesson();
        let places: Vec<Place> = [Place::List]
            .into_iter()
            .chain((0..lesson.pages.len()).map(Place::Page))
            .chain([Place::Rule])
            .collect();
        let position = places.iter().position(|&place| place == self.place).unwrap_or(0);
        self.place = places.get(position.saturating_add_signed(by)).copied().unwrap_or_else(|| {
            self.lesson_number = (self.lesson_number + 1) % self.lessons.len();
            Place::List
        });
        self.choice_number = match (self.task(), self.attempt()) {
            (Some(Task::Goal(_)), Attempt::Marked(choice) | Attempt::Done(Some(choice))) => choice,
            _ => 0,
        };
    }

    pub fn leave_lesson(&mut self) {
        self.place = Place::List;
    }

    /// Marks another option of an open guess, or else changes the setting. A sweep stops at its ends.
    pub fn choose(&mut self, by: isize) {
        match self.open_task() {
            Some(Task::Think) => return,
            Some(Task::Guess(guess)) => {
                // With nothing marked, the first step leads to the first option.
                let (from, by) = self.attempt().marked().map_or((0, by - 1), |marked| (marked, by));
                return self.set_attempt(Attempt::Marked(moved(from, by, guess.options.len() - 1)));
            }
            _ => {}
        }
        let Some(page) = self.page() else { return };
        self.choice_number = match page.is_sweep {
            true => moved(self.choice_number, by, page.choices.len() - 1),
            false => (self.choice_number as isize + by).rem_euclid(page.choices.len() as isize) as usize,
        };
        if self.open_task().is_some() {
            self.set_attempt(Attempt::Marked(self.choice_number));
        }
    }

    /// The machine to start, if the present choice needs another than the one that runs.
    pub fn change_of_machine(&mut self) -> Option<Origin> {
        let wanted = self.choice()?.machine.clone();
        (self.running.replace(wanted.clone()).as_ref() != Some(&wanted)).then(|| wanted.origin())
    }
}
