//! What a comparison takes from one saved report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::saved::{Saved, SavedCost, SavedWitness, between};
use crate::app::base::id::{Severity, Verdict};
use crate::app::report::SCHEMA;
use crate::app::run::settings::SourceKind;
use crate::counter::interval::RealInterval;
use crate::input::text;

/// Keeps one damaged report from filling the screen.
const LONGEST_TEXT: usize = 300;
/// Far more than a run asks. It keeps a damaged report from taking long.
const MOST_WITNESSES: usize = 100;
/// The clock whose cost stands for a machine's.
pub const USUAL_CLOCK: &str = "monotonic";

/// One report. A figure is null if the report lacks it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Entry {
    pub file: String,
    /// The name that `--label` gave the machine.
    pub label: Option<String>,
    /// As in RFC 3339.
    pub started_at: Option<String>,
    pub source: SourceKind,
    /// Where the observations were first made. It differs from `source` only in a replay.
    pub origin: SourceKind,
    pub verdict: Verdict,
    /// Why it is an outlier. Empty if it is none.
    pub reasons: Vec<Reason>,
    pub cpu_model: Option<String>,
    pub clocksource: Option<String>,
    pub kernel: Option<String>,
    pub tested_cpus: usize,
    /// The most that any CPU can be ahead of any other.
    pub worst_pair_ns: Option<f64>,
    pub violations: Option<u64>,
    pub hz: Option<f64>,
    pub error_ppb: Option<f64>,
    /// The median cost of reading CLOCK_MONOTONIC.
    pub monotonic_ns: Option<f64>,
    /// How much faster than MONOTONIC_RAW the kernel runs MONOTONIC, at the time daemon's request.
    pub correction_ppm: Option<f64>,
    /// How far wall time was ahead of UTC lies between these, by NTP or chronyd. Null without such a witness.
    pub offset_low_ns: Option<f64>,
    pub offset_high_ns: Option<f64>,
    /// How much faster than true time MONOTONIC_RAW runs lies between these, by the same witnesses.
    pub rate_low_ppm: Option<f64>,
    pub rate_high_ppm: Option<f64>,
    /// The longest stall that was seen.
    pub longest_stall_ns: Option<f64>,
    /// The longest that there can have been, seen or not.
    pub stall_at_most_ns: Option<f64>,
    #[serde(skip)]
    pub costs: Vec<SavedCost>,
    #[serde(skip)]
    pub boot_parameters: Option<String>,
    #[serde(skip)]
    is_incomplete: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Reason {
    /// A finding's id, or `odd-clocksource`, `odd-cpu-count`, `odd-frequency`, `odd-read-cost`, `odd-shift-bound`,
    /// `odd-time-offset`, `large-correction` or `stale-report`.
    pub id: String,
    pub summary: String,
}

/// What can be had from a file that is no report of ours.
#[derive(Default, Deserialize)]
struct Other {
    schema: Option<u32>,
    /// The playbook leaves this in place of a report.
    error: Option<String>,
}

impl Entry {
    /// The error is a phrase that says why `text` is no report.
    pub fn parse(file: String, text: &str) -> Result<Self, String> {
        let json = below_any_title(text)?;
        let unknown_schema =
            |schema| format!("it has schema {schema}, and this version reads schema {SCHEMA}");
        match serde_json::from_str::<Saved>(json) {
            Ok(saved) if saved.schema == SCHEMA => Ok(Self::of(file, saved)),
            Ok(saved) => Err(unknown_schema(saved.schema)),
            Err(error) if error.is_eof() => Err("it is cut short".into()),
            Err(error) => Err(match serde_json::from_str(json).unwrap_or_default() {
                Other { error: Some(cause), .. } => format!("the check did not run: {}", short(cause)),
                Other { schema: Some(schema), .. } if schema != SCHEMA => unknown_schema(schema),
                _ => format!("it is not one clockscope report: {}", short(error.to_string())),
            }),
        }
    }

    fn of(file: String, saved: Saved) -> Self {
        let (host, costs) = (saved.host.unwrap_or_default(), saved.costs.unwrap_or_default());
        let verdict =
            saved.findings.iter().map(|found| found.severity.verdict()).fold(saved.verdict, Verdict::max);
        let faults = saved.findings.into_iter().filter(|finding| finding.severity != Severity::Info);
        let mut reasons: Vec<_> =
            faults.map(|finding| Reason { id: short(finding.id), summary: short(finding.summary) }).collect();
        if reasons.is_empty() && verdict != Verdict::Pass {
            reasons
                .push(Reason { id: verdict.name().into(), summary: "The report names no finding.".into() });
        }
        let (true_time, stalls) = (saved.true_time.unwrap_or_default(), saved.stalls.unwrap_or_default());
        let by_witnesses = |figure: fn(&SavedWitness) -> Option<RealInterval>| {
            let claims: Vec<_> = true_time.traceable().take(MOST_WITNESSES).filter_map(figure).collect();
            most_agreed(&claims).map(|found| (found.low, found.high)).unzip()
        };
        let (offset_low_ns, offset_high_ns) = by_witnesses(SavedWitness::offset);
        let (rate_low_ppm, rate_high_ppm) = by_witnesses(SavedWitness::rate);
        // No stall that went unseen can be longer than a blind gap.
        let by_blind_gap =
            saved.observed.map(|seen| seen.longest_blind_ns.max(stalls.longest_ns.unwrap_or(0.0)));
        Self {
            file,
            offset_low_ns,
            offset_high_ns,
            rate_low_ppm,
            rate_high_ppm,
            longest_stall_ns: stalls.longest_ns,
            stall_at_most_ns: stalls.at_most_ns.or(by_blind_gap),
            label: saved.label.map(short),
            started_at: saved.started_at.map(short),
            correction_ppm: host.ntp.map(|ntp| ntp.correction_ppm),
            source: saved.source,
            origin: saved.origin.unwrap_or(saved.source),
            verdict,
            reasons,
            cpu_model: host.cpu_model.or(host.architecture).map(short),
            clocksource: host.clocksource.map(short),
            kernel: host.kernel.map(short),
            tested_cpus: saved.cpus.tested.len(),
            worst_pair_ns: saved.shift.and_then(|shift| shift.worst_pair_ns),
            violations: saved.monotonicity.map(|order| order.violations),
            hz: saved.calibration.as_ref().map(|found| found.hz),
            error_ppb: saved.calibration.map(|found| found.error_ppb),
            monotonic_ns: costs.iter().find(|cost| cost.clock == USUAL_CLOCK).map(|cost| cost.median_ns),
            costs,
            boot_parameters: host.boot_parameters.map(|words| short(words.join(" "))),
            is_incomplete: saved.incomplete.is_some(),
        }
    }

    /// What to call data that is not a machine's own, live.
    pub fn banner(&self) -> Option<String> {
        match (self.source, self.origin) {
            (SourceKind::Live, SourceKind::Live) => None,
            (SourceKind::Replay, origin @ (SourceKind::Simulated | SourceKind::Injected)) => {
                Some(format!("replay, {}", origin.name()))
            }
            (SourceKind::Live, kind) | (kind, _) => Some(kind.name().into()),
        }
    }

    pub fn offset(&self) -> Option<RealInterval> {
        between(self.offset_low_ns, self.offset_high_ns)
    }

    pub fn rate(&self) -> Option<RealInterval> {
        between(self.rate_low_ppm, self.rate_high_ppm)
    }

    /// In nanoseconds since 1970.
    pub fn start_time(&self) -> Option<i128> {
        Some(self.started_at.as_ref()?.parse::<jiff::Timestamp>().ok()?.as_nanosecond())
    }

    /// Whether its verdict leaves out something that `check` covers.
    pub fn is_partial(&self) -> bool {
        self.measured().contains(&false)
    }

    /// Whether it could have found again all that `earlier` found.
    pub fn covers(&self, earlier: &Self) -> bool {
        let kept = self.measured().into_iter().zip(earlier.measured()).all(|(now, then)| now || !then);
        kept && self.tested_cpus >= earlier.tested_cpus
    }

    fn measured(&self) -> [bool; 4] {
        [self.violations.is_some(), self.hz.is_some(), !self.costs.is_empty(), !self.is_incomplete]
    }
}

/// The hull of the values that the most claims allow. Where all agree that is what they share, and where two
/// contradict each other it holds both.
fn most_agreed(claims: &[RealInterval]) -> Option<RealInterval> {
    let support = |value: f64| claims.iter().filter(|claim| claim.contains(value)).count();
    let ends = || claims.iter().flat_map(|claim| [claim.low, claim.high]);
    let most = ends().map(support).max()?;
    let best = ends().filter(|&end| support(end) == most);
    best.map(|end| RealInterval::around(end, 0.0)).reduce(RealInterval::hull)
}

fn short(text: String) -> String {
    text::shortened(&text, LONGEST_TEXT)
}

/// A login banner often comes before what a remote command prints, and a pasted report has a code fence round it.
fn below_any_title(text: &str) -> Result<&str, &'static str> {
    let title = text.split_inclusive('\n').take_while(|line| !line.trim_start().starts_with('{'));
    match &text[title.map(str::len).sum()..] {
        "" if text.trim().is_empty() => Err("it is empty"),
        "" => Err("it is not a JSON report; save one with `clockscope check --json`"),
        json => Ok(json.trim_end().trim_end_matches('`')),
    }
}

pub fn sentences(reasons: &[Reason]) -> String {
    reasons.iter().map(|reason| format!("{} [{}]", reason.summary, reason.id)).collect::<Vec<_>>().join(" ")
}
