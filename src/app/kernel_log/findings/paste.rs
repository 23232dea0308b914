//! The verdict on each host of a paste.

use std::cmp::Reverse;

use super::wall_time::{Accounts, TimeFinding};
use super::{Boot, LogFinding};
use crate::app::base::id::{FindingId, Severity, Verdict};
use crate::app::kernel_log::evidence::paste::{
    Daemon, Entry, HostLog, Paste, Statement, Synchronisation, Writer,
};

#[derive(Clone, Debug, PartialEq)]
pub enum PasteFinding {
    Kernel(LogFinding),
    Time(TimeFinding),
    /// The gravest of the latest earlier boot that would have got a warning for its wall time.
    EarlierBoot {
        warning: TimeFinding,
        troubled_boots: usize,
    },
    /// It says neither what became of the counter nor how good wall time is.
    Blank,
    NotUnderstood {
        lines: u64,
    },
    /// Lines were left out, from this one on.
    TooLarge {
        line: u64,
    },
}

impl PasteFinding {
    pub fn id(&self) -> FindingId {
        match self {
            Self::Kernel(finding) => finding.id(),
            Self::Time(finding) => finding.id(),
            Self::EarlierBoot { .. } => FindingId::EarlierBoot,
            Self::Blank | Self::NotUnderstood { .. } | Self::TooLarge { .. } => FindingId::TooLittleEvidence,
        }
    }

    pub fn severity(&self) -> Severity {
        if let Self::Time(finding) = self { finding.severity() } else { self.id().severity() }
    }
}

pub struct JudgedHost<'a> {
    /// Counted from 1, in the order of the paste.
    pub number: usize,
    pub log: &'a HostLog,
    /// The kernel's latest boot, with what commands printed.
    pub boot: Boot<'a>,
    pub accounts: Accounts<'a>,
    pub hypervisor: Option<&'a str>,
    /// The time daemon that was heard from last.
    pub daemon: Option<Daemon>,
    /// Gravest first.
    pub findings: Vec<PasteFinding>,
}

/// In the order of the paste.
pub fn judge(paste: &Paste) -> Vec<JudgedHost<'_>> {
    paste.hosts.iter().zip(1..).map(|(log, number)| JudgedHost::of(number, log, paste.full_at)).collect()
}

/// A doubt hides no warning: trouble that a paste shows stands, whatever else it lacks.
pub fn weight(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Pass => 0,
        Verdict::Inconclusive => 1,
        Verdict::Warn | Verdict::Fail => 2,
    }
}

impl<'a> JudgedHost<'a> {
    fn of(number: usize, log: &'a HostLog, full_at: Option<u64>) -> Self {
        let (latest, earlier) =
            log.boots.split_last().map_or((&[][..], &[][..]), |(latest, earlier)| (latest, earlier));
        let accounts = Accounts { logged: latest, printed: &log.printed };
        let named = |entry: &'a Entry| match &entry.statement {
            Statement::Guest(name) => name.as_deref(),
            _ => entry.writer.hypervisor(),
        };
        let hypervisor = log.kernel.hypervisor.as_deref().or_else(|| log.entries().rev().find_map(named));
        let mut boot = Boot::saved(&log.kernel);
        for entry in &log.printed {
            match &entry.statement {
                Statement::Clocksource(name) => boot.clocksource = Some(name),
                Statement::OffersCounter(offers) => boot.offers_counter = Some(*offers),
                Statement::Guest(_) => boot.is_guest = true,
                _ => {}
            }
        }
        boot.is_guest |= hypervisor.is_some() || boot.clocksource.is_some_and(super::is_paravirtual);

        let mut findings: Vec<_> = accounts.findings().into_iter().map(PasteFinding::Time).collect();
        // The accounts hold the kernel's leap second too.
        let of_kernel =
            boot.with_earlier_boots().filter(|finding| !matches!(finding, LogFinding::LeapSecond(_)));
        findings.extend(of_kernel.map(PasteFinding::Kernel));
        findings.extend(earlier_trouble(earlier));
        let daemon = log.entries().rev().find_map(|entry| entry.writer.daemon());
        let mut host = Self { number, log, boot, accounts, hypervisor, daemon, findings };
        if host.findings.iter().any(|finding| finding.severity() == Severity::Warn) {
            host.findings.retain(|finding| finding.severity() != Severity::Inconclusive);
        } else {
            let is_in_doubt =
                host.findings.iter().any(|finding| finding.severity() == Severity::Inconclusive);
            host.findings
                .extend(host.doubt(full_at).filter(|doubt| !is_in_doubt || *doubt != PasteFinding::Blank));
        }
        tiny_sort::stable::sort_by_key(&mut host.findings, |finding| Reverse(finding.severity()));
        host
    }

    pub fn verdict(&self) -> Verdict {
        self.findings.first().map_or(Verdict::Pass, |gravest| gravest.severity().verdict())
    }

    pub fn tells_of_counter(&self) -> bool {
        !self.boot.log.is_blank() || self.boot.clocksource.is_some()
    }

    /// The daemon or command that has the last word, if it says that wall time has a source.
    pub fn synchronised_by(&self) -> Option<Writer> {
        let (writer, state) = self.accounts.synchronisation()?;
        (state == Synchronisation::Synchronised).then_some(writer)
    }

    fn doubt(&self, full_at: Option<u64>) -> Option<PasteFinding> {
        let is_telling =
            |entry: &Entry| matches!(entry.statement, Statement::Offset { .. } | Statement::LeapSecond(_));
        let tells_of_time = self.synchronised_by().is_some() || self.accounts.all().any(is_telling);
        match (full_at, self.log.not_understood) {
            (Some(line), _) => Some(PasteFinding::TooLarge { line }),
            (None, lines @ 1..) => Some(PasteFinding::NotUnderstood { lines }),
            (None, 0) => (!self.tells_of_counter() && !tells_of_time).then_some(PasteFinding::Blank),
        }
    }
}

fn earlier_trouble(boots: &[Vec<Entry>]) -> Option<PasteFinding> {
    let warning = |logged: &Vec<Entry>| {
        let findings = Accounts { logged, printed: &[] }.findings();
        // Most boots end without a source, because the network stops before the daemon.
        let is_of_shutdown =
            |finding: &TimeFinding| matches!(finding, TimeFinding::WrongTime { offset: None, .. });
        findings.into_iter().find(|finding| finding.severity() == Severity::Warn && !is_of_shutdown(finding))
    };
    let mut warnings: Vec<_> = boots.iter().filter_map(warning).collect();
    let troubled_boots = warnings.len();
    Some(PasteFinding::EarlierBoot { warning: warnings.pop()?, troubled_boots })
}
