//! What the explorer does and shows during a mystery.

use super::answer::Part;
use super::case::{Case, WATCHED};
use crate::app::Screen;
use crate::app::base::id::Verdict;
use crate::app::base::theme;
use crate::app::base::widgets::hanging;
use crate::app::lessons::mystery::Mystery;
use crate::app::run::snapshot::Snapshot;
use crate::app::tui::driver::Control;
use crate::app::tui::state::{Action, Effect, Prompt, Question, State, Subject};
use ratatui::text::{Line, Span};

impl State {
    pub fn is_concealing(&self) -> bool {
        self.mystery.as_ref().is_some_and(|mystery| !mystery.is_answered)
    }

    /// The Overview is all findings, so the briefing takes its place.
    pub fn shows_briefing(&self) -> bool {
        self.is_concealing() && self.screen == Screen::Overview
    }

    /// What the screens may show of a snapshot.
    pub fn conceal(&mut self, snapshot: Snapshot) -> Snapshot {
        match &mut self.mystery {
            Some(mystery) if !mystery.is_answered => mystery.kept_back.insert(snapshot).without_judgement(),
            _ => snapshot,
        }
    }

    /// Runs the machine for its time at once and stops it there, so that a whole class sees the same evidence.
    pub fn open_mystery(&mut self) -> Vec<Effect> {
        self.snapshot = self.conceal(self.snapshot.clone());
        (self.is_paused, self.watches_without_pause) = (true, true);
        // So that no bell rings.
        self.settled_verdict = Verdict::Inconclusive;
        [Control::Pause(true), Control::SeekTo(WATCHED)].map(Effect::Control).into()
    }

    /// Asks for the diagnosis from its beginning, or shows the truth again.
    pub fn diagnose(&mut self) {
        if self.is_concealing() { self.ask_for(Part::Kind) } else { self.show_truth() }
    }

    fn ask_for(&mut self, part: Part) {
        self.prompt = Some(Prompt { question: Question::Diagnosis(part), typed: String::new() });
    }

    /// A refused answer stays in the prompt, to be corrected.
    pub fn submit_diagnosis(&mut self, part: Part, prompt: Prompt) {
        let Some(mystery) = &mut self.mystery else { return };
        match mystery.diagnosis.take(part, &prompt.typed) {
            Err(why) => (self.message, self.prompt) = (Some(why), Some(prompt)),
            Ok(Some(next)) => self.ask_for(next),
            Ok(None) => {
                mystery.is_answered = true;
                if let Some(whole) = mystery.kept_back.take() {
                    (self.settled_verdict, self.snapshot, self.frozen) = (whole.verdict, whole, None);
                }
                self.show_truth();
            }
        }
    }

    fn show_truth(&mut self) {
        let Some(Mystery { case: Case { truth, .. }, diagnosis, .. }) = &self.mystery else { return };
        let (kind, cpu) = (truth.kind, truth.cpus.first());
        let marking = super::wording::marking(diagnosis, truth);
        self.apply(Action::Go(kind.screen()));
        self.selected = cpu.map(Subject::Cpu);
        self.message = Some(format!("{marking} {} Press 1 for clockscope's own findings.", kind.sign()));
    }

    /// What stands in the place of the verdict. Once the mystery is answered, the Overview has the verdict again.
    pub fn mystery_banner(&self, width: u16) -> Option<Vec<Line<'static>>> {
        let Mystery { case, diagnosis, is_answered, .. } = self.mystery.as_ref()?;
        let (word, style, sentence) = match is_answered {
            false if self.snapshot.now < WATCHED * 9 / 10 => {
                (" MYSTERY ", theme::ARTIFICIAL, "The machine is still being watched.".into())
            }
            false => {
                (" MYSTERY ", theme::ARTIFICIAL, "One fault, or none. Press d when you know which.".into())
            }
            true if self.screen == Screen::Overview => return None,
            true if diagnosis.mistakes(&case.truth).is_empty() => {
                (" SOLVED ", theme::GOOD, super::wording::truth(case))
            }
            true => (" NOT SOLVED ", theme::DOUBTFUL, super::wording::truth(case)),
        };
        Some(hanging(Span::styled(word, theme::badge(style)), word.len() as u16 + 1, &sentence, width))
    }
}
