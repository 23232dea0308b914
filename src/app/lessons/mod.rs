//! The lessons, and the learner's place in them.

pub mod catalog;
pub mod command;
pub mod example;
pub mod explanation;
pub mod figures;
pub mod file;
pub mod glossary;
pub mod handout;
pub mod page_lines;
pub mod pictures;
pub mod prose;
pub mod screen;
pub mod script;
pub mod values;

use self::script::{Choice, Lesson, Machine, Page};
use crate::app::run::engine::Origin;

/// Where in a lesson the learner is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the list of lessons.
    List,
    Page(usize),
    /// After the last page: the rule, and the question if the lesson has one.
    Rule,
    /// The same, with the answer uncovered.
    Answer,
}

pub struct Course {
    pub lessons: Vec<Lesson>,
    pub lesson_number: usize,
    pub place: Place,
    pub choice_number: usize,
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

    /// Past either end lies the list, with the next lesson chosen once this one is done.
    pub fn turn(&mut self, by: isize) {
        let lesson = self.lesson();
        let places: Vec<Place> = [Place::List]
            .into_iter()
            .chain((0..lesson.pages.len()).map(Place::Page))
            .chain([Place::Rule])
            .chain(lesson.quiz.is_some().then_some(Place::Answer))
            .collect();
        let position = places.iter().position(|&place| place == self.place).unwrap_or(0);
        self.place = places.get(position.saturating_add_signed(by)).copied().unwrap_or_else(|| {
            self.lesson_number = (self.lesson_number + 1) % self.lessons.len();
            Place::List
        });
        self.choice_number = 0;
    }

    pub fn leave_lesson(&mut self) {
        self.place = Place::List;
    }

    pub fn choose(&mut self, by: isize) {
        let count = self.page().map_or(1, |page| page.choices.len());
        self.choice_number = (self.choice_number as isize + by).rem_euclid(count as isize) as usize;
    }

    /// The machine to start, if the present choice needs another than the one that runs.
    pub fn change_of_machine(&mut self) -> Option<Origin> {
        let wanted = self.choice()?.machine.clone();
        (self.running.replace(wanted.clone()).as_ref() != Some(&wanted)).then(|| wanted.origin())
    }
}
