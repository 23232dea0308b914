//! Keeps the file of `--output` up to date while a watch runs.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::time::Duration;

use anyhow::Context;

use super::account::Account;
use crate::app::base::id::Verdict;
use crate::app::base::show;
use crate::app::cli::messages::tell;
use crate::app::cli::output::OutputArgs;
use crate::app::report::Report;
use crate::app::run::snapshot::Snapshot;
use crate::counter::sys::clocks;
use crate::counter::units::{Nanos, SECOND};

/// How often the file is rewritten while the verdict stays as it is. The first time is as soon as there is one.
const PERIOD: Nanos = 10 * SECOND;
const FIRST_AT: Nanos = SECOND;
/// A line waits no longer than this for a disk that hangs, or a pipe that nobody reads.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// Writes on a thread of its own, so that a slow disk leaves a blind gap only when the verdict worsens.
pub struct ReportFile {
    to_write: Sender<(Account, Snapshot)>,
    written: Receiver<()>,
    unwritten: usize,
    /// The latest that was sent, and when by wall time, which passes in a simulation as it does for the file's reader.
    sent: Option<(Verdict, Nanos)>,
}

impl ReportFile {
    /// `has_an_end` says that the watch is to last for a given time, which these reports do not yet cover.
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        output: OutputArgs,
        has_an_end: bool,
    ) -> anyhow::Result<Self> {
        let ((to_write, inbox), (done, written)) = (mpsc::channel(), mpsc::channel());
        let writer = thread::Builder::new().name("report".into());
        writer
            .spawn_scoped(scope, move || rewrite(&inbox, &done, &output, has_an_end))
            .context("cannot start a thread to write --output")?;
        Ok(Self { to_write, written, unwritten: 0, sent: None })
    }

    /// Rewrites the file if that is due. If a line as grave as `to_print` would contradict it, this waits until it is done.
    pub fn update(&mut self, account: &Account, snapshot: Snapshot, to_print: Verdict) {
        self.unwritten -= self.written.try_iter().count();
        let now = clocks::wall_time();
        let has_worsened = to_print > self.sent.map_or(Verdict::Pass, |(verdict, _)| verdict);
        let is_due = self.sent.is_none_or(|(_, then)| !(then..then + PERIOD).contains(&now))
            && snapshot.now - snapshot.since >= FIRST_AT
            && self.unwritten == 0
            && !account.is_ahead_of_its_lines();
        if has_worsened || is_due {
            self.sent = Some((account.verdict(&snapshot).max(to_print), now));
            self.unwritten += usize::from(self.to_write.send((account.clone(), snapshot)).is_ok());
        }
        while has_worsened && self.unwritten > 0 && self.written.recv_timeout(LONGEST_WAIT).is_ok() {
            self.unwritten -= 1;
        }
    }
}

/// A full disk does not end the watch. It is told of once, and tried again each time.
fn rewrite(inbox: &Receiver<(Account, Snapshot)>, done: &Sender<()>, output: &OutputArgs, has_an_end: bool) {
    let mut has_failed = false;
    for (account, snapshot) in inbox {
        let report = account.report(&snapshot);
        let so_far = has_an_end.then(|| {
            format!(
                "The run had not finished: this covers its first {}.",
                show::time(report.duration_s * 1e9)
            )
        });
        let incomplete =
            so_far.into_iter().chain(report.incomplete.clone()).reduce(|all, more| format!("{all} {more}"));
        let saved = output.save(&Report { incomplete, ..report });
        if let (Err(error), false) = (&saved, has_failed) {
            tell(&format!("{error:#}; the watch goes on, and tries again"));
        }
        has_failed = saved.is_err();
        _ = done.send(());
    }
}
