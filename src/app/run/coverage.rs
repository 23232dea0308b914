//! Which CPUs to probe, and the reason for each that is left out.

use super::source::SourceError;
use crate::app::base::show;
use crate::app::host::observation::{Coverage, Omission, Untested};
use crate::counter::cpu_set::{CpuSet, MAX_CPUS};

/// What `--cpus` asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    /// The affinity mask, less isolated CPUs.
    #[default]
    Usual,
    All,
    Only(CpuSet),
}

/// What the kernel says of the CPUs.
#[derive(Clone, Debug, Default)]
pub struct CpuLists {
    pub present: CpuSet,
    pub online: CpuSet,
    /// By `isolcpus=` or `nohz_full=`.
    pub isolated: CpuSet,
    /// The affinity mask.
    pub allowed: CpuSet,
    /// Those that a thread could move to: the cpuset.
    pub reachable: CpuSet,
}

impl Selection {
    pub fn cover(&self, lists: &CpuLists) -> Coverage {
        // A mask of nothing but isolated CPUs was set on purpose.
        let only_isolated = lists.allowed.without(&lists.isolated).is_empty();
        let reason = |cpu| match self {
            _ if !lists.online.contains(cpu) => Some(Omission::Offline),
            Self::Usual if lists.allowed.contains(cpu) && only_isolated => None,
            Self::Usual if lists.isolated.contains(cpu) => Some(Omission::Isolated),
            Self::Usual => (!lists.allowed.contains(cpu)).then_some(Omission::NotAllowed),
            Self::Only(cpus) if !cpus.contains(cpu) => Some(Omission::NotSelected),
            Self::Only(_) | Self::All => (!lists.reachable.contains(cpu)).then_some(Omission::NotAllowed),
        };
        Coverage {
            tested: lists.present.filter(|cpu| reason(cpu).is_none()),
            untested: lists
                .present
                .iter()
                .filter_map(|cpu| Some(Untested { cpu, reason: reason(cpu)? }))
                .collect(),
        }
    }

    /// Refuses a selection that names unknown CPUs, or leaves none or too many.
    pub fn check(&self, lists: &CpuLists) -> Result<(), SourceError> {
        if let Self::Only(cpus) = self
            && let Some(unknown) = Some(cpus.without(&lists.present)).filter(|unknown| !unknown.is_empty())
        {
            return Err(SourceError::refused(format!(
                "--cpus names {}, but this machine has only {}",
                unknown.phrase(),
                lists.present.phrase()
            )));
        }
        match self.cover(lists).tested.len() {
            0 => Err(SourceError::refused(format!(
                "none of the chosen CPUs is online and allowed; this process can reach {}",
                lists.reachable.phrase()
            ))),
            count if count > MAX_CPUS => Err(SourceError::refused(format!(
                "{} CPUs are more than the {} that one run takes on; choose some with --cpus",
                show::grouped(count as u64),
                show::grouped(MAX_CPUS as u64),
            ))),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lists(allowed: &str) -> CpuLists {
        let set = |text: &str| text.parse().unwrap();
        CpuLists {
            present: set("0-7"),
            online: set("0-2,4-7"),
            isolated: set("6-7"),
            allowed: set(allowed),
            reachable: set("0-2,4,6-7"),
        }
    }

    fn cover(selection: &Selection, allowed: &str) -> String {
        let coverage = selection.cover(&lists(allowed));
        coverage
            .omissions()
            .iter()
            .fold(coverage.tested.to_string(), |text, (reason, cpus)| format!("{text} {reason:?} {cpus}"))
    }

    #[test]
    fn every_cpu_left_out_has_its_reason() {
        assert_eq!(cover(&Selection::Usual, "0-2,6"), "0-2 Isolated 6-7 Offline 3 NotAllowed 4-5");
        assert_eq!(cover(&Selection::Usual, "6-7"), "6-7 Offline 3 NotAllowed 0-2,4-5");
        assert_eq!(cover(&Selection::All, "0"), "0-2,4,6-7 Offline 3 NotAllowed 5");
        assert_eq!(
            cover(&Selection::Only("2-6".parse().unwrap()), "0"),
            "2,4,6 Offline 3 NotAllowed 5 NotSelected 0-1,7"
        );
    }

    #[test]
    fn impossible_selections_are_refused() {
        let refusal =
            |cpus: &str| Selection::Only(cpus.parse().unwrap()).check(&lists("0")).unwrap_err().to_string();
        assert!(refusal("7-9").contains("names CPUs 8-9") && refusal("3,5").contains("none of the chosen"));
        let many: CpuSet = (0..5_000).collect();
        let huge =
            CpuLists { present: many.clone(), online: many.clone(), allowed: many, ..CpuLists::default() };
        assert!(Selection::Usual.check(&huge).unwrap_err().to_string().contains("more than the 4,096"));
    }
}
