//! The lessons, and the learner's place in them.

pub mod script;

use self::script::{Choice, Lesson, Page};
use crate::engine::Origin;

pub struct Course {
    pub lessons: Vec<Lesson>,
    pub lesson: usize,
    /// `None` in the list of lessons. One past the last page is the rule.
    pub page_number: Option<usize>,
    pub choice_number: usize,
    /// The choice whose machine is running.
    running: Option<Choice>,
}

impl Course {
    /// Opens a lesson, or else the list.
    pub fn new(lessons: Vec<Lesson>, lesson: Option<usize>) -> Self {
        Self {
            lessons,
            lesson: lesson.unwrap_or(0),
            page_number: lesson.map(|_| 0),
            choice_number: 0,
            running: None,
        }
    }

    /// The rule is shown above the last page's screen.
    pub fn page(&self) -> Option<&Page> {
        let pages = &self.lessons[self.lesson].pages;
        pages.get(self.page_number?).or(pages.last())
    }

    pub fn choice(&self) -> Option<&Choice> {
        self.page()?.choices.get(self.choice_number)
    }

    pub fn is_at_rule(&self) -> bool {
        self.page_number == Some(self.lessons[self.lesson].pages.len())
    }

    /// Past either end lies the list, with the next lesson chosen once this one is done.
    pub fn turn(&mut self, by: isize) {
        let was_at_rule = self.is_at_rule();
        if was_at_rule && by > 0 {
            (self.page_number, self.lesson) = (None, (self.lesson + 1) % self.lessons.len());
        } else {
            self.page_number = self.page_number.map_or(Some(0), |number| number.checked_add_signed(by));
        }
        if !self.is_at_rule() && !was_at_rule {
            self.choice_number = 0;
        }
    }

    pub fn leave_lesson(&mut self) {
        self.page_number = None;
    }

    pub fn choose(&mut self, by: isize) {
        let count = self.page().map_or(1, |page| page.choices.len());
        self.choice_number = (self.choice_number as isize + by).rem_euclid(count as isize) as usize;
    }

    /// The machine to start, if the present choice needs another than the one that runs.
    pub fn change_of_machine(&mut self) -> Option<anyhow::Result<Origin>> {
        let choice = self.choice()?.clone();
        let origin = self
            .running
            .as_ref()
            .is_none_or(|running| !running.has_machine_of(&choice))
            .then(|| choice.origin());
        self.running = Some(choice);
        origin
    }
}
