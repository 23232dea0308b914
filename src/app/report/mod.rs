//! One report for every command, and the formats that it is written in.

pub mod figures;
pub mod hand_over;
pub mod layout;
pub mod observed;
pub mod prometheus;
pub mod sections;
pub mod spreadsheet;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::observed::Observed;
use self::sections::{CalibrationSection, CostRow, Host, Monotonicity, Shift};
use crate::app::base::figure;
use crate::app::base::id::Verdict;
use crate::app::base::words::FindingText;
use crate::app::conversion::report::Conversion;
use crate::app::host::observation::Coverage;
use crate::app::run::planting;
use crate::app::run::settings::{Provenance, Scope, SourceKind};
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::answers::AnswerText;
use crate::app::run::wording::{answers, events, findings, headline, phrases};
use crate::app::stalls::report::StallSection;
use crate::app::true_time::report::TrueTimeSection;
use crate::app::watch::report::Watch;
use crate::counter::conversion::{Converter, DEFAULT_MODULUS, Scheme};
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
    /// Present only for the `cpi` command.
    #[cfg(feature = "cpi")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpi: Option<crate::app::cpi::Profile>,
    /// The reason for each null, by its path. `[]` stands for any item of a list.
    #[serde(default)]
    pub unmeasured: BTreeMap<String, String>,
    /// Which sections a text report gives in full.
    #[serde(skip)]
    pub focus: Focus,
    /// For the formats that can draw.
    #[serde(skip)]
    pub figures: Vec<figure::Figure>,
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
    /// With this many functions.
    #[cfg(feature = "cpi")]
    Cpi {
        top: usize,
    },
}

/// Why a key can be null. The first prefix that matches counts, so longer ones come first.
const REASONS: &[(&str, &str)] = &[
    ("label", "no --label was given"),
    ("started_at", "no clock was watched, or the recording has no date"),
    ("cpi.", "see cpi.unmeasured; otherwise it does not apply, or no sample or count covers it"),
    ("answers", "there is too little evidence"),
    ("host.kernel_log", "the log cannot be read by this user, or has no line about clocks"),
    ("host.frequencies", "the frequency was not measured"),
    ("host.", "the machine does not say"),
    ("shift.pairs", "a CPU against itself, a pair with too little evidence, or an unknown frequency"),
    ("shift.per_cpu[].drift", "too few bursts, or the shift moved in a step"),
    ("shift.", "it takes two CPUs with enough ordered reads between them, and a known frequency"),
    ("monotonicity.", "it takes two CPUs with enough ordered reads between them, and a known frequency"),
    ("calibration.circular", "the clocksource is unknown"),
    ("calibration.", "no counter value was seen"),
    ("conversion.wrap_after_s", "no counter was read"),
    ("conversion.calibration_error_ppb", "the frequency was given, not measured"),
    ("conversion.dominant_error", "the frequency was given, not measured"),
    ("conversion.error", "the scheme overflows before then"),
    ("conversion.ns_per_modulus", "this scheme has none"),
    ("conversion.ns", "the scheme overflows at this count"),
    ("conversion.schemes[].cost_ns", "no clock could be read to time it"),
    ("conversion.", "this scheme has none"),
    ("costs[].step_ns", "the value did not change while it was watched, or the frequency is unknown"),
    ("costs[].claimed_step_ns", "clock_getres does not cover it"),
    ("costs[].", "the workers did not run at the same time"),
    ("true_time.witnesses[].rate", "the witness gave no rate, or only one end of it: see its note"),
    ("true_time.", "the witness does not tell the time of day, or gave none: see its note"),
    ("watch.events[].size_ns", "it has no size in time, or the frequency is unknown"),
    ("watch.events[]", "the recording has no date"),
    ("stalls.longest_ns", "no CPU was watched without pause, and no stall of over 10 ms was met"),
    ("stalls.per_cpu[].p99_ns", "there was no gap above the threshold"),
    ("stalls.", "the kernel does not say, or the windows were too short to ask it"),
    ("watch.", "the run was too short"),
];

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
            #[cfg(feature = "cpi")]
            cpi: None,
            unmeasured: BTreeMap::new(),
            focus: Focus::Overview,
            figures: Vec::new(),
        }
    }

    pub fn of(snapshot: &Snapshot) -> Self {
        let scope = snapshot.settings.scope;
        let calibration = CalibrationSection::of(snapshot)
            .filter(|_| scope.covers(Scope::Calibration) || scope == Scope::Host);
        let converter = calibration.as_ref().filter(|_| scope == Scope::Everything).and_then(|calibration| {
            Converter::new(Scheme::default(), calibration.hz.round() as u64, DEFAULT_MODULUS, None).ok()
        });
        let probed = |part| scope.covers(part) && !snapshot.coverage.tested.is_empty();
        let report = Self {
            verdict: snapshot.verdict,
            started_at: snapshot.date_at(snapshot.since).map(phrases::date),
            observed: Observed::of(snapshot),
            unavailable_clocks: snapshot
                .unavailable_readers
                .iter()
                .map(|(reader, error)| (reader.to_string(), error.clone()))
                .collect(),
            answers: answers(snapshot),
            findings: findings(snapshot),
            duration_s: (snapshot.now - snapshot.since) as f64 / SECOND as f64,
            incomplete: events::incomplete(&snapshot.incomplete),
            cpus: snapshot.coverage.clone(),
            host: Some(Host::of(snapshot)),
            shift: probed(Scope::Shift).then(|| Shift::of(snapshot)),
            monotonicity: probed(Scope::Shift).then(|| Monotonicity::of(snapshot)),
            conversion: converter.map(|converter| Conversion::of(&converter, None, calibration.as_ref())),
            calibration,
            costs: Some(snapshot.costs.iter().map(CostRow::of).collect::<Vec<_>>())
                .filter(|costs| !costs.is_empty()),
            watch: probed(Scope::Everything).then(|| Watch::of(snapshot)),
            true_time: snapshot.settings.asks_witnesses().then(|| TrueTimeSection::of(snapshot)),
            stalls: StallSection::of(snapshot),
            figures: figures::of_run(snapshot),
            focus: match scope {
                Scope::Everything => Focus::Overview,
                Scope::Shift => Focus::Shift,
                Scope::Calibration => Focus::Calibration,
                Scope::Cost => Focus::Cost,
                Scope::Stalls => Focus::Stalls,
                Scope::Host | Scope::KernelLog => Focus::Host,
            },
            ..Self::bare(&snapshot.provenance, headline(snapshot))
        };
        report.with_reasons()
    }

    /// Fills in `unmeasured`. Call it after the last section is set.
    pub fn with_reasons(mut self) -> Self {
        let mut nulls = std::collections::BTreeSet::new();
        find_nulls(&serde_json::to_value(&self).unwrap_or_default(), &mut String::new(), &mut nulls);
        let reason = |path: &str| match REASONS.iter().find(|known| path.starts_with(known.0)) {
            Some(known) => Some(known.1),
            // Other sections give their own reasons.
            None if path.contains('.') => None,
            None if self.verdict == Verdict::Pass || self.verdict == Verdict::Warn => {
                Some("this command does not measure it")
            }
            None => Some("this command does not measure it, or could not: see the findings"),
        };
        self.unmeasured =
            nulls.into_iter().filter_map(|path| Some((path.clone(), reason(&path)?.into()))).collect();
        self
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report has only string keys") + "\n"
    }

    /// What must stand above data that is not this machine's own, live.
    pub fn banner(&self) -> Option<String> {
        let faults =
            if self.faults.is_empty() { String::new() } else { format!("planted {}", self.faults.join(" ")) };
        let label = match (&self.scenario, self.origin) {
            (Some(title), _) if faults.is_empty() => Some(format!("SIMULATED: {title}")),
            (Some(title), _) => Some(format!("SIMULATED: {title} ({faults})")),
            (None, SourceKind::Injected) => Some(format!("INJECTED: {faults}")),
            _ => None,
        };
        match label {
            _ if self.source != SourceKind::Replay => label,
            Some(label) => Some(format!("REPLAY, {label}")),
            None => Some("REPLAY: saved data, not this machine now".into()),
        }
    }
}

fn find_nulls(value: &serde_json::Value, path: &mut String, nulls: &mut std::collections::BTreeSet<String>) {
    let length = path.len();
    match value {
        serde_json::Value::Null => _ = nulls.insert(path.clone()),
        serde_json::Value::Array(items) => {
            path.push_str("[]");
            items.iter().for_each(|item| find_nulls(item, path, nulls));
        }
        serde_json::Value::Object(fields) => {
            for (key, field) in fields {
                path.truncate(length);
                path.extend([if length == 0 { "" } else { "." }, key]);
                find_nulls(field, path, nulls);
            }
        }
        _ => {}
    }
    path.truncate(length);
}
