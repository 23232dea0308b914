//! Asks witnesses for the time. Each has a thread of its own, so none can hold up a probe, a frame or another witness.

pub mod address;
pub mod chrony;
pub mod chrony_packet;
pub mod client;
pub mod pace;
pub mod pll;
pub mod ptp;
pub mod rtc;
pub mod rtc_tracker;
pub mod sntp;
pub mod sntp_packet;
pub mod udp;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Weak};

use self::address::Server;
use self::client::{Client, local_time};
use super::observation::{Failure, Response, WitnessId, WitnessKind, WitnessReport};
use crate::app::host::probe;
use crate::app::host::probe::ptp::PtpFile;
use crate::counter::units::{self, MILLISECOND, Nanos, SECOND};
use crate::input::text;

/// chronyd makes this folder when it starts.
const CHRONY_FOLDER: &str = "/run/chrony";
/// While nobody collects the reports, as in a paused explorer, the witnesses stop after this many.
pub const QUEUE_LENGTH: usize = 256;
/// A wait shorter than this is slept at one go.
const SHORT_WAIT: Nanos = 2 * MILLISECOND;
/// A thread outlives its run by at most this.
const LONGEST_SLEEP: Nanos = 2 * SECOND;

/// The witnesses that the user named. The RTC is always asked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamedWitnesses {
    pub ntp: Vec<Server>,
    /// Without it, the usual port, if chronyd seems to run.
    pub chrony: Option<SocketAddr>,
    /// Without any, all that the machine has.
    pub ptp: Vec<PathBuf>,
}

impl NamedWitnesses {
    /// The kinds of which the user named any, best first.
    pub fn kinds(&self) -> impl Iterator<Item = WitnessKind> {
        let ntp = (!self.ntp.is_empty()).then_some(WitnessKind::Ntp);
        let ptp = (!self.ptp.is_empty()).then_some(WitnessKind::Ptp);
        [ntp, self.chrony.map(|_| WitnessKind::Chrony), ptp].into_iter().flatten()
    }
}

/// The threads that ask. They end by themselves once this is dropped; nobody waits for them.
pub struct Witnesses {
    reports: Receiver<WitnessReport>,
    report_sender: SyncSender<WitnessReport>,
    /// Reports from before any thread ran.
    introductions: Vec<WitnessReport>,
    /// The threads end when they find it gone.
    keep_alive: Arc<()>,
}

impl Witnesses {
    pub fn start(named: &NamedWitnesses) -> Self {
        let (report_sender, reports) = mpsc::sync_channel(QUEUE_LENGTH);
        let mut witnesses =
            Self { reports, report_sender, introductions: Vec::new(), keep_alive: Arc::default() };
        for server in BTreeSet::from_iter(named.ntp.iter().cloned()) {
            witnesses
                .spawn(WitnessKind::Ntp, &server.label(), true, move || Ok(sntp::SntpClient::new(server)));
        }
        if let Some(address) =
            named.chrony.or(Path::new(CHRONY_FOLDER).exists().then_some(address::USUAL_CHRONY))
        {
            witnesses.spawn(WitnessKind::Chrony, &address.to_string(), named.chrony.is_some(), move || {
                Ok(chrony::ChronyClient(address))
            });
        }
        let devices = if named.ptp.is_empty() { probe::ptp::all() } else { named.ptp.clone() };
        for path in BTreeSet::from_iter(devices) {
            let label = path.to_string_lossy().into_owned();
            witnesses.spawn(WitnessKind::Ptp, &label, !named.ptp.is_empty(), move || {
                PtpFile::open(&path).map(ptp::PtpClient::new)
            });
        }
        let rtc_folder = Path::new(rtc::FOLDER);
        if rtc_folder.exists() {
            witnesses.spawn(WitnessKind::Rtc, rtc::DEVICE, false, || rtc::RtcClient::open(rtc_folder));
        }
        if probe::pll_slew_ppm().is_some() {
            // It is no witness of the rate, so it is not introduced as one.
            witnesses.spawn(WitnessKind::Kernel, pll::ADDRESS, false, || Ok(pll::PllClient));
            witnesses.introductions.pop();
        }
        witnesses
    }

    /// What the witnesses have said since the last call. It never waits.
    pub fn collect(&mut self) -> Vec<WitnessReport> {
        self.introductions.drain(..).chain(self.reports.try_iter().take(QUEUE_LENGTH)).collect()
    }

    fn spawn<C: Client>(
        &mut self,
        kind: WitnessKind,
        address: &str,
        is_named: bool,
        open: impl FnOnce() -> Result<C, Failure> + Send + 'static,
    ) {
        let witness = WitnessId { kind, address: text::printable(address) };
        let run = Arc::downgrade(&self.keep_alive);
        let (id, sender) = (witness.clone(), self.report_sender.clone());
        let report =
            move |response| _ = sender.send(WitnessReport { witness: id.clone(), response, is_named });
        let thread = std::thread::Builder::new().name(kind.name().into()).spawn(move || match open() {
            Ok(client) => keep_asking(client, report, &run),
            Err(failure) => report(Response::Failed(failure)),
        });
        let response = match thread {
            Ok(_) => Response::Pending,
            Err(error) => Response::Failed(Failure::System(error.raw_os_error().unwrap_or(libc::EAGAIN))),
        };
        self.introductions.push(WitnessReport { witness, response, is_named });
    }
}

fn keep_asking(mut client: impl Client, report: impl Fn(Response), run: &Weak<()>) {
    loop {
        let turn = client.ask();
        turn.response.into_iter().for_each(&report);
        if !turn.pause.is_some_and(|pause| wait(pause, run)) {
            return;
        }
    }
}

/// False if the run ended first. The sleeps are relative and add up to at most `pause`, whatever the clocks do.
///
/// They go by MONOTONIC, which a time daemon may slow by a tenth, while an RTC's tick is due by MONOTONIC_RAW. So
/// that clock may shorten the wait, by up to an eighth.
fn wait(pause: Nanos, run: &Weak<()>) -> bool {
    let (start, mut slept) = (local_time().raw, 0);
    loop {
        let passed = local_time().raw.saturating_sub(start).clamp(slept, slept + slept / 7);
        let left = pause - passed;
        let part = if left > SHORT_WAIT { (left - left / 8).min(LONGEST_SLEEP) } else { left };
        std::thread::sleep(units::duration(part.max(0)));
        slept += part;
        if run.strong_count() == 0 || part == left {
            return run.strong_count() > 0;
        }
    }
}
