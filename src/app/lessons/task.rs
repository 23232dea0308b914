//! What a page asks of the learner before it shows its conclusion.

use serde::Deserialize;

use super::prose::Text;

/// More would not fit beside an example.
const MOST_OPTIONS: usize = 6;

/// Answers to choose from.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "WrittenGuess")]
pub struct Guess {
    /// Empty where the page or the quiz has asked it already.
    pub question: Text,
    pub options: Vec<Text>,
    /// Its place among the options.
    pub correct: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenGuess {
    #[serde(default)]
    question: Text,
    options: Vec<Text>,
    /// Counted from 1.
    correct: usize,
}

impl TryFrom<WrittenGuess> for Guess {
    type Error = String;

    fn try_from(WrittenGuess { question, options, correct }: WrittenGuess) -> Result<Self, String> {
        match options.len() {
            count if !(2..=MOST_OPTIONS).contains(&count) => {
                Err(format!("a guess needs from 2 to {MOST_OPTIONS} options"))
            }
            count if !(1..=count).contains(&correct) => {
                Err(format!("`correct` must be the number of an option, from 1 to {count}"))
            }
            _ => Ok(Self { question, options, correct: correct - 1 }),
        }
    }
}

/// A value of the page's setting that the learner is to find.
#[derive(Clone, Debug)]
pub struct Goal {
    pub question: Text,
    /// Its place among the page's choices.
    pub correct: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Task<'a> {
    /// An example or a quiz that offers no options: the learner thinks, and then uncovers the answer.
    Think,
    Guess(&'a Guess),
    Goal(&'a Goal),
}

impl Task<'_> {
    pub fn correct(self) -> Option<usize> {
        match self {
            Self::Think => None,
            Self::Guess(Guess { correct, .. }) | Self::Goal(Goal { correct, .. }) => Some(*correct),
        }
    }
}

/// How far the learner is with a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Attempt {
    #[default]
    Untouched,
    /// Enter was pressed with nothing chosen.
    Reminded,
    /// An option or a value is marked, but not yet given as the answer.
    Marked(usize),
    /// With the answer, if there was one to choose.
    Done(Option<usize>),
}

impl Attempt {
    pub fn is_done(self) -> bool {
        matches!(self, Self::Done(_))
    }

    pub fn marked(self) -> Option<usize> {
        if let Self::Marked(position) = self { Some(position) } else { None }
    }
}
