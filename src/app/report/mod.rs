//! One report for every command. This file lists the sections, and the others here are the formats.
//!
//! Scripts depend on the keys of every section: add to them, but change none.

pub mod conversion;
pub mod hand_over;
pub mod layout;
#[cfg(feature = "cpi")]
pub mod profile;
pub mod prometheus;
mod proofs;
#[cfg(feature = "cpi")]
pub mod reads;
pub mod spreadsheet;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::app::base::document::Block;
use crate::app::base::figure::Figure;
use crate::app::base::gauges::Gauges;
use crate::app::base::id::Verdict;
use crate::app::base::section::Unmeasured;
use crate::app::base::words::FindingText;
use crate::app::calibration::report::CalibrationSection;
use crate::app::conversion::report::Conversion;
use crate::app::cost::report::CostRow;
use crate::app::diagnosis::report::sections::{Monotonicity, Shift};
use crate::app::host::observation::Coverage;
use crate::app::host::report::Host;
use crate::app::run::planting;
use crate::app::run::report::Observed;
use crate::app::run::settings::{Provenance, Scope, SourceKind};
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::answers::AnswerText;
use crate::app::run::wording::{answers, events, findings, headline, phrases};
use crate::app::stalls::report::StallSection;
use crate::app::timers::report::TimerSection;
use crate::app::true_time::report::TrueTimeSection;
use crate::app::watch::report::Watch;
use crate::app::{calibration, cost, diagnosis, stalls, timeline, timers, true_time, watch};
use crate::counter::units::SECOND;

/// Keys are only ever added, so this changes only if a key must change its meaning.
pub const SCHEMA: u32 = 1;

/// What a clockscope command found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub schema: u32,
    /// The version of clockscope that wrote it.
    #[serde(default)]
    pub version: String,
    /// When the run began, as in RFC 3339. A simulated run always begins at the same date.
    #[serde(default)]
    pub started_at: Option<String>,
    /// The user's name for the machine, from `--label`.
    #[serde(default)]
    pub label: Option<String>,
    pub source: SourceKind,
    /// Where the observations were first made. It differs from `source` only in a replay.
    pub origin: SourceKind,
    /// The title of the simulated machine. Absent for a real one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scenario: Option<String>,
    /// The faults that were planted.
    #[serde(default)]
    pub faults: Vec<String>,
    pub verdict: Verdict,
    /// The verdict as a sentence.
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub answers: Vec<AnswerText>,
    /// Gravest first.
    pub findings: Vec<FindingText>,
    /// How long the probes ran.
    #[serde(default)]
    pub duration_s: f64,
    /// Why the verdict covers less time than was asked for. Absent after a whole run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
    #[serde(default)]
    pub observed: Option<Observed>,
    pub cpus: Coverage,
    pub host: Option<Host>,
    pub shift: Option<Shift>,
    pub monotonicity: Option<Monotonicity>,
    pub calibration: Option<CalibrationSection>,
    pub conversion: Option<Conversion>,
    /// Cheapest first.
    pub costs: Option<Vec<CostRow>>,
    /// The ways to read the time that fail here, each with its error.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unavailable_clocks: BTreeMap<String, String>,
    pub watch: Option<Watch>,
    #[serde(default)]
    pub true_time: Option<TrueTimeSection>,
    #[serde(default)]
    pub stalls: Option<StallSection>,
    #[serde(default)]
    pub timers: Option<TimerSection>,
    /// Present only for the `cpi` command.
    #[cfg(feature = "cpi")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpi: Option<crate::app::cpi::Profile>,
    /// Present only for the `reads` command.
    #[cfg(feature = "cpi")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<crate::app::reads::report::ReadsSection>,
    /// The reason for each null, by its path. `[]` stands for any item of a list.
    #[serde(default)]
    pub unmeasured: BTreeMap<String, String>,
    /// Which sections a text report gives in full.
    #[serde(skip)]
    pub focus: Focus,
    /// For the formats that can draw: the charts that prove the verdict, and the others.
    #[serde(skip)]
    pub proofs: Vec<Figure>,
    #[serde(skip)]
    pub figures: Vec<Figure>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    Overview,
    Shift,
    Calibration,
    Conversion,
    Cost,
    Host,
    Stalls,
    Timers,
    #[cfg(feature = "cpi")]
    Reads,
    /// With this many functions.
    #[cfg(feature = "cpi")]
    Cpi {
        top: usize,
    },
}

impl Report {
    /// A report with no section filled in.
    pub fn bare(provenance: &Provenance, summary: String) -> Self {
        Self {
            schema: SCHEMA,
            version: env!("CARGO_PKG_VERSION").into(),
            started_at: None,
            label: provenance.label.clone(),
            observed: None,
            unavailable_clocks: BTreeMap::new(),
            source: provenance.source(),
            origin: provenance.origin(),
            scenario: provenance.scenario.clone(),
            faults: planting::labels(&provenance.faults),
            verdict: Verdict::Pass,
            summary,
            answers: Vec::new(),
            findings: Vec::new(),
            duration_s: 0.0,
            incomplete: None,
            cpus: Coverage::default(),
            host: None,
            shift: None,
            monotonicity: None,
            calibration: None,
            conversion: None,
            costs: None,
            watch: None,
            true_time: None,
            stalls: None,
            timers: None,
            #[cfg(feature = "cpi")]
            cpi: None,
            #[cfg(feature = "cpi")]
            reads: None,
            unmeasured: BTreeMap::new(),
            focus: Focus::Overview,
            proofs: Vec::new(),
            figures: Vec::new(),
        }
    }

    pub fn of(snapshot: &Snapshot) -> Self {
        let scope = snapshot.settings.scope;
        let calibration = if scope.covers(Scope::Calibration) || scope == Scope::Host {
            CalibrationSection::of(snapshot)
        } else {
            None
        };
        let conversion = match snapshot.frequency.and_then(|frequency| frequency.converter) {
            Some(converter) if scope == Scope::Everything => {
                Some(Conversion::of(&converter, None, calibration.as_ref()))
            }
            _ => None,
        };
        let probed = |part| scope.covers(part) && !snapshot.coverage.tested.is_empty();
        let proofs = proofs::of(snapshot);
        let report = Self {
            verdict: snapshot.verdict,
            started_at: snapshot.date_at(snapshot.since).map(phrases::date),
            // It tells how closely the counters were watched, which a run that sleeps hardly does.
            observed: if scope == Scope::Timers { None } else { Observed::of(snapshot) },
            unavailable_clocks: cost::report::unavailable(snapshot),
            answers: answers(snapshot),
            findings: findings(snapshot),
            duration_s: (snapshot.now - snapshot.since) as f64 / SECOND as f64,
            incomplete: events::incomplete(&snapshot.incomplete),
            cpus: snapshot.coverage.clone(),
            host: Some(Host::of(snapshot)),
            shift: probed(Scope::Shift).then(|| Shift::of(snapshot)),
            monotonicity: probed(Scope::Shift).then(|| Monotonicity::of(snapshot)),
            conversion,
            calibration,
            costs: cost::report::rows(snapshot),
            watch: probed(Scope::Everything).then(|| Watch::of(snapshot)),
            true_time: snapshot.settings.asks_witnesses().then(|| TrueTimeSection::of(snapshot)),
            stalls: StallSection::of(snapshot),
            timers: TimerSection::of(snapshot),
            figures: figures(snapshot).into_iter().filter(|figure| !proofs.contains(figure)).collect(),
            proofs,
            focus: match scope {
                Scope::Everything => Focus::Overview,
                Scope::Shift => Focus::Shift,
                Scope::Calibration => Focus::Calibration,
                Scope::Cost => Focus::Cost,
                Scope::Stalls => Focus::Stalls,
                Scope::Timers => Focus::Timers,
                Scope::Host => Focus::Host,
            },
            ..Self::bare(&snapshot.provenance, headline(snapshot))
        };
        report.with_reasons()
    }

    /// Fills in `unmeasured`. Call it after the last section is set.
    pub fn with_reasons(mut self) -> Self {
        let absent = match self.verdict {
            Verdict::Pass | Verdict::Warn => "this command does not measure it",
            _ => "this command does not measure it, or could not: see the findings",
        };
        let mut unmeasured = Unmeasured::default();
        unmeasured.note("label", &self.label, "no --label was given");
        unmeasured.note("started_at", &self.started_at, "no clock was watched, or the recording has no date");
        unmeasured.note("answers", &self.answers, "there is too little evidence");
        unmeasured.section("observed", &self.observed, absent);
        unmeasured.section("host", &self.host, absent);
        unmeasured.section("shift", &self.shift, absent);
        unmeasured.section("monotonicity", &self.monotonicity, absent);
        unmeasured.section("calibration", &self.calibration, absent);
        unmeasured.section("conversion", &self.conversion, absent);
        unmeasured.section("costs", &self.costs, absent);
        unmeasured.section("watch", &self.watch, absent);
        unmeasured.section("true_time", &self.true_time, absent);
        unmeasured.section("stalls", &self.stalls, absent);
        unmeasured.section("timers", &self.timers, absent);
        #[cfg(feature = "cpi")]
        if let Some(profile) = &self.cpi {
            let reason = "see cpi.unmeasured; otherwise it does not apply, or no sample or count covers it";
            unmeasured.note("cpi", profile, reason);
        }
        #[cfg(feature = "cpi")]
        crate::app::base::section::ExplainsNulls::explain_nulls(&self.reads, "reads", &mut unmeasured);
        self.unmeasured = unmeasured.0;
        self
    }

    /// The sections that the focus asks for, in full.
    fn section_blocks(&self) -> Vec<Block> {
        let mut blocks = match self.focus {
            Focus::Overview => self.overview(),
            Focus::Shift => self
                .shift
                .iter()
                .zip(&self.monotonicity)
                .flat_map(|(shift, order)| shift.blocks(order))
                .collect(),
            Focus::Calibration => {
                let calibration = self.calibration.iter().map(CalibrationSection::block);
                calibration.chain(self.host.iter().map(Host::frequency_table)).collect()
            }
            Focus::Conversion => self.conversion.iter().flat_map(Conversion::blocks).collect(),
            Focus::Cost => {
                let costs = self.costs.iter().flat_map(|costs| cost::report::blocks(costs));
                costs.chain([cost::report::unavailable_table(&self.unavailable_clocks)]).collect()
            }
            Focus::Host => self.host.iter().flat_map(Host::blocks).collect(),
            Focus::Stalls => self.stalls.iter().flat_map(StallSection::blocks).collect(),
            Focus::Timers => self.timers.iter().flat_map(|section| section.blocks(&self.summary)).collect(),
            #[cfg(feature = "cpi")]
            Focus::Cpi { .. } => Vec::new(),
            #[cfg(feature = "cpi")]
            Focus::Reads => self.reads.iter().flat_map(|section| section.blocks()).collect(),
        };
        blocks.extend(self.true_time.iter().map(TrueTimeSection::block));
        blocks
    }

    /// A line for each section, and what went wrong.
    fn overview(&self) -> Vec<Block> {
        let mut blocks = vec![Block::facts([
            ("Machine", self.host.as_ref().map(|host| host.line(self.cpus.tested.len()))),
            ("Shift", self.shift.as_ref().and_then(Shift::line)),
            ("Estimate", self.shift.as_ref().and_then(Shift::estimate_line)),
            ("Monotonicity", self.monotonicity.as_ref().map(Monotonicity::line)),
            ("Frequency", self.calibration.as_ref().map(CalibrationSection::line)),
            ("Conversion", self.conversion.as_ref().and_then(Conversion::line)),
            ("Read cost", self.costs.as_deref().and_then(cost::report::line)),
            ("Stalls", self.stalls.as_ref().and_then(StallSection::line)),
            ("Timers", self.timers.as_ref().and_then(TimerSection::line)),
            ("Error a day", self.watch.as_ref().and_then(|watch| watch.line(self.duration_s))),
        ])];
        blocks.extend(self.shift.iter().flat_map(Shift::worst_cpus));
        blocks.extend(self.watch.iter().flat_map(Watch::event_blocks));
        blocks
    }

    fn section_gauges(&self, gauges: &mut Gauges) {
        self.shift.iter().for_each(|section| section.gauges(gauges));
        self.monotonicity.iter().for_each(|section| section.gauges(gauges));
        self.calibration.iter().for_each(|section| section.gauges(gauges));
        true_time::report::answer_gauge(&self.answers, gauges);
        self.host.iter().for_each(|section| section.gauges(gauges));
        self.stalls.iter().for_each(|section| section.gauges(gauges));
        self.timers.iter().for_each(|section| section.gauges(gauges));
        #[cfg(feature = "cpi")]
        self.reads.iter().for_each(|section| section.gauges(gauges));
        self.watch.iter().for_each(|section| section.gauges(gauges));
        self.true_time.iter().for_each(|section| section.gauges(gauges));
        self.costs.iter().for_each(|costs| cost::report::gauges(costs, gauges));
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report has only string keys") + "\n"
    }
}

/// Those that the run has the data for, in the order of the explorer's screens.
fn figures(snapshot: &Snapshot) -> Vec<Figure> {
    let (scope, mut figures) = (snapshot.settings.scope, Vec::new());
    if scope.covers(Scope::Shift) {
        figures.extend(diagnosis::chart::figures::intervals(snapshot));
        figures.extend(diagnosis::chart::figures::heat_maps(snapshot));
    }
    figures.extend(calibration::chart::witnesses(snapshot).map(Figure::Chart));
    figures.extend(cost::chart::medians(&snapshot.costs).map(Figure::Ranges));
    figures.extend(stalls::chart::distribution(&snapshot.stalls.per_cpu, "all CPUs").map(Figure::Chart));
    if scope == Scope::Timers {
        figures.extend(timers::chart::distribution(&snapshot.timers.calls, "all CPUs").map(Figure::Chart));
    }
    if scope == Scope::Everything {
        figures.extend(proofs::lanes(snapshot, timeline::events::whole_run(snapshot), |_| true));
        figures.extend(watch::chart::allan_deviation(&snapshot.clock_drifts).map(Figure::Chart));
    }
    figures
}
