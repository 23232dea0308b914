//! The section of a report that says how much was watched.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::app::base::section::{ExplainsNulls, Unmeasured};
use crate::app::base::show;
use crate::app::run::observed::CpuObserved;
use crate::app::run::recording::dropped::DropCause;
use crate::app::run::settings::{Incompleteness, Scope};
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::CpuId;
use crate::counter::units::Nanos;

/// A fault that came and went within a blind gap cannot have been seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Observed {
    /// Every CPU's counter was being read for at least this share of the run.
    pub share: f64,
    /// The longest time for which a CPU's counter was not checked alone, or not against another CPU's.
    pub longest_blind_ns: Nanos,
    #[serde(default)]
    pub per_cpu: Vec<CpuObservedRow>,
    /// What the replayed recording lacks. Absent if it is whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<DroppedRow>,
}

/// From the start of the run, without any time asleep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DroppedRow {
    pub from_s: f64,
    pub until_s: f64,
    pub cause: DropCause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CpuObservedRow {
    pub cpu: CpuId,
    pub share: f64,
    pub longest_blind_ns: Nanos,
}

/// Keeps noise digits out of reports. Downwards, so that a lower bound stays one.
fn rounded_down(share: f64) -> f64 {
    (share * 1e6).floor() / 1e6
}

/// None of its values can be null.
impl ExplainsNulls for Observed {
    fn explain_nulls(&self, _: &str, _: &mut Unmeasured) {}
}

impl Observed {
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let row = |seen: &CpuObserved| CpuObservedRow {
            cpu: seen.cpu,
            share: rounded_down(seen.share),
            longest_blind_ns: seen.longest_blind,
        };
        let dropped = Incompleteness::dropped(&snapshot.incomplete).iter().map(|stretch| DroppedRow {
            from_s: stretch.from as f64 / 1e9,
            until_s: stretch.until as f64 / 1e9,
            cause: stretch.cause,
        });
        let dropped = dropped.collect();
        let mut per_cpu: Vec<_> = snapshot.observed.per_cpu.iter().map(row).collect();
        if snapshot.settings.scope.covers(Scope::Shift) || snapshot.settings.scope == Scope::Stalls {
            return Some(Self {
                share: rounded_down(snapshot.observed.share()?),
                longest_blind_ns: snapshot.observed.longest_blind()?,
                per_cpu,
                dropped,
            });
        }
        // The other commands probe one CPU, and speak of that one alone.
        per_cpu.retain(|row| row.share > 0.0);
        let probed = per_cpu.iter().max_by(|a, b| a.share.total_cmp(&b.share))?;
        Some(Self { share: probed.share, longest_blind_ns: probed.longest_blind_ns, per_cpu, dropped })
    }

    pub fn phrase(&self) -> String {
        share_and_gap(self.share, self.longest_blind_ns)
    }
}

/// `4.1% of the time or more; longest blind gap 25 ms`.
pub fn share_and_gap(share: f64, longest_blind: Nanos) -> String {
    let percent = show::number((share * 1e4).floor() / 1e2);
    format!("{percent}% of the time or more; longest blind gap {}", show::bound(longest_blind as f64))
}
