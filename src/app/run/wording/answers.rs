//! The answers to users' questions, in words.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::app::base::id::FindingId;
use crate::app::base::show;
use crate::app::cost::evidence::Path;
use crate::app::run::answers::{Answer, Proviso, Question, Reply};
use crate::app::run::snapshot::Snapshot;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Answer")]
pub struct AnswerText {
    /// `one-cpu`, `across-cpus`, `fast-clock`, `ordered-clock` or `true-time`.
    pub id: String,
    pub question: String,
    /// Null if the evidence does not say.
    pub yes: Option<bool>,
    pub detail: String,
}

impl AnswerText {
    pub fn word(&self) -> &'static str {
        self.yes.map_or("Unknown", |yes| if yes { "Yes" } else { "No" })
    }
}

pub fn answers(snapshot: &Snapshot) -> Vec<AnswerText> {
    let text = |answer: &Answer| {
        let (id, question) = match answer.question {
            Question::OneCpu => ("one-cpu", "May I use the raw counter on one CPU?"),
            Question::AcrossCpus => ("across-cpus", "May I compare it across CPUs?"),
            Question::OrderedClock => ("ordered-clock", "Is clock_gettime in order across CPUs?"),
            Question::FastClock => ("fast-clock", "Is clock_gettime fast here?"),
            Question::TrueTime => ("true-time", "Do the clocks keep true time?"),
        };
        AnswerText {
            id: id.into(),
            question: question.into(),
            yes: answer.reply.yes(),
            detail: detail(snapshot, &answer.reply),
        }
    };
    snapshot.answers.iter().map(text).collect()
}

pub fn detail(snapshot: &Snapshot, reply: &Reply) -> String {
    match reply {
        Reply::TooLittleEvidence => "there is too little evidence; try a longer --duration.".into(),
        Reply::Steady { hz, proviso } => {
            let proviso = match proviso {
                None => "",
                Some(Proviso::PinTheThread) => "; pin the thread",
                Some(Proviso::CalibrateEachCpu) => "; calibrate each CPU apart",
            };
            format!("it runs steadily at {}{proviso}.", show::frequency(*hz))
        }
        Reply::UnfitOn { cpus, because } => format!("not on {} ({}).", cpus.phrase(), because.name()),
        Reply::AgreeWithin { ticks } => format!("to within ±{}.", snapshot.bound(*ticks)),
        Reply::OnlyOneCpu => "there is only one.".into(),
        Reply::DifferBy { at_worst: Some(worst), now: Some(now) } if *worst > now.saturating_mul(2) => {
            format!("values differed by up to {} at worst, and by up to {} now.", snapshot.bound(*worst), snapshot.bound(*now))
        }
        Reply::DifferBy { at_worst: Some(worst), .. } => format!("values differ by up to {}.", snapshot.bound(*worst)),
        Reply::DifferBy { .. } => "values differ.".into(),
        Reply::InOrder { reads } => {
            let is_wall_step = |id| matches!(id, FindingId::WallClockJump | FindingId::WallClockStep);
            let was_set = snapshot.findings.iter().any(|finding| is_wall_step(finding.id()));
            let other = if was_set { "; but REALTIME was set" } else { "" };
            format!("MONOTONIC was, in {} reads{other}.", show::count(*reads))
        }
        Reply::WentBack { nanos, follows_counters } => {
            format!("it went back by {}{}.", show::time(*nanos as f64), if *follows_counters { ", with the counters" } else { "" })
        }
        Reply::RestsOnFaultyCounters => "it was not seen to go back, but it is made from the faulty counter; change the clocksource, and check again.".into(),
        Reply::LostTime { nanos } => format!("MONOTONIC lost {}, and may have gone back in doing so.", show::time(*nanos)),
        Reply::DriftApart => "the error grows without limit.".into(),
        Reply::SomeCounterUnfit { because } => format!("a counter is unfit on its own ({}).", because.name()),
        Reply::ByWitnesses { .. } => crate::app::true_time::wording::answer(snapshot),
        Reply::Costs { nanos, path } => {
            format!(
                "{}, {}.",
                show::time(*nanos),
                if *path == Path::Vdso { "in the vDSO" } else { "by system call" }
            )
        }
    }
}
