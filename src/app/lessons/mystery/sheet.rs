//! A mystery on paper, for a class or its teacher.

use super::briefing::{directions, task};
use super::case::{Case, Kind};
use super::wording;
use crate::app::base::document::Block;
use crate::app::lessons::handout::Handout;

pub fn handout(case: &Case, has_answer: bool) -> Handout {
    let mut blocks = vec![
        Block::Title(case.title()),
        Block::Paragraph(format!("In a terminal, run `clockscope learn mystery --seed {}`.", case.seed)),
        Block::Paragraph(task()),
        Block::facts(Kind::ALL.map(|kind| (kind.name(), Some(kind.meaning().into())))),
        Block::Paragraph(directions()),
    ];
    if has_answer {
        let kind = case.truth.kind;
        let answer =
            format!("{} See the {} screen. {}", wording::truth(case), kind.screen().title(), kind.sign());
        blocks.extend([Block::Heading("Answer".into()), Block::Paragraph(answer)]);
    }
    Handout { title: case.title(), blocks }
}
