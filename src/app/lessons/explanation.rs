//! What `e` says in a lesson: how to read what is on the page, and what its terms mean.

use ratatui::text::Line;

use super::prose::Text;
use super::task::Task;
use super::{Course, Place, glossary};
use crate::app::base::theme;
use crate::app::run::snapshot::Snapshot;

const OF_THE_LIST: &str = "This is the list of lessons. Each takes a few minutes and needs only those above it, so start \
    with the first. Choose one with the up and down keys, and press Enter.";
const OF_THE_RULE: &str = "The rule is what to remember from this lesson. Answer the question below it, and \
    press Enter to see whether you were right. Press `b` to look at an earlier page again.";
const OF_WORDS: &str =
    "This page has only words. Those in bold are new terms, which are defined where they stand.";
const OF_A_SCREEN: &str = "This page shows one of the explorer's screens. Keys that are named below work in the explorer, \
    which the command `clockscope` opens, and not in a lesson.";
const OF_THE_SETTING: &str = "The left and right keys change the setting that is named above the figure.";

fn of_task(task: Task) -> &'static str {
    match task {
        Task::Think => "Work out what the program prints, and then press Enter to see it.",
        Task::Guess(_) => {
            "Choose an answer with the up and down keys, and press Enter to see what happens. A wrong guess costs nothing."
        }
        Task::Goal(_) => {
            "Find the setting that the question below the figure asks for, and press Enter to give it as your answer."
        }
    }
}

/// `of_screen` explains the explorer's screen, for a page that shows one.
pub fn of_page(course: &Course, snapshot: &Snapshot, of_screen: &str, width: u16) -> Vec<Line<'static>> {
    let lesson = course.lesson();
    let (mut about, mut words) = (Vec::<String>::new(), Vec::new());
    if let Some((page, choice)) = course.page().zip(course.choice()) {
        words.extend([page.heading.clone(), page.text.plain()]);
        let task = course.open_task();
        about.extend(task.map(|task| of_task(task).into()));
        if let (Some(figure), None | Some(Task::Goal(_))) = (&choice.figure, task) {
            let drawing = figure.draw(snapshot);
            about.extend([drawing.key, drawing.source.meaning()].map(String::from));
            words.push(drawing.words());
        }
        about.extend(choice.screen.map(|_| format!("{OF_A_SCREEN}\n\n{of_screen}")));
        about.extend((page.choices.len() > 1).then(|| OF_THE_SETTING.into()));
        if let Some(example) = &page.example {
            let number = 1 + lesson.examples().take_while(|other| !std::ptr::eq(*other, example)).count();
            about.push(format!(
                "The lines of C are the body of `main`. For the whole program, with its helper functions, run \
                `clockscope learn {} --example={number}`.",
                lesson.name
            ));
            words.push(example.shown_code(task.is_none()).join("\n"));
            words.extend(task.is_none().then(|| example.comment.plain()));
        }
        if about.is_empty() {
            about.push(OF_WORDS.into());
        }
    } else if course.place == Place::List {
        about.push(OF_THE_LIST.into());
    } else {
        about.push(OF_THE_RULE.into());
        words.push(lesson.rule.plain());
        words.extend(lesson.quiz.iter().map(|quiz| quiz.question.plain()));
    }

    about.retain(|paragraph| !paragraph.is_empty());
    let mut lines = Text::parse(&about.join("\n\n")).lines(width);
    let terms = glossary::terms();
    let used = glossary::used_in(&terms, &words.join("\n"));
    if !used.is_empty() {
        lines.extend([Line::default(), Line::styled("The terms on this page", theme::DATA), Line::default()]);
        lines.extend(glossary::entries(used.into_iter().map(|position| &terms[position])).lines(width));
    }
    lines
}

pub fn whole_glossary(width: u16) -> Vec<Line<'static>> {
    glossary::entries(&glossary::terms()).lines(width)
}
