//! Asks witnesses for the time. Each has a thread of its own, so none can hold up a probe, a frame or another witness.

pub mod address;
pub mod chrony;
pub mod chrony_packet;
pub mod client;
pub mod pace;
pub mod ptp;
pub mod rtc;
pub mod rtc_tracker;
pub mod sntp;
pub mod sntp_packet;
pub mod udp;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};

use self::address::Server;
use self::client::{Client, local_time};
use super::observation::{Failure, Response, WitnessId, WitnessKind, WitnessReport};
use crate::app::host::probe;
use crate::app::host::probe::ptp::PtpFile;
use crate::counter::units::{self, MILLISECOND, Nanos};
use crate::input::text;

/// chronyd makes this folder when it starts.
const CHRONY_FOLDER: &str = "/run/chrony";
/// While nobody collects the reports, as in a paused explorer, the witnesses stop after this many.
pub const QUEUE_LENGTH: usize = 256;
/// A wait shorter than this is slept at one go.
const SHORT_WAIT: Nanos = 2 * MILLISECOND;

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
    /// Nothing is sent on these. Dropping them wakes the threads.
    keep_alive: Vec<Sender<()>>,
}

impl Witnesses {
    pub fn start(named: &NamedWitnesses) -> Self {
        let (report_sender, reports) = mpsc::sync_channel(QUEUE_LENGTH);
        let mut witnesses =
            Self { reports, report_sender, introductions: Vec::new(), keep_alive: Vec::new() };
        for server in BTreeSet::from_iter(named.ntp.iter().cloned()) {
            witnesses.spawn(WitnessKind::Ntp, &server.label(), move || Ok(sntp::SntpClient::new(server)));
        }
        if let Some(address) =
            named.chrony.or(Path::new(CHRONY_FOLDER).exists().then_some(address::USUAL_CHRONY))
        {
            witnesses
                .spawn(WitnessKind::Chrony, &address.to_string(), move || Ok(chrony::ChronyClient(address)));
        }
        let devices = if named.ptp.is_empty() { probe::ptp::all() } else { named.ptp.clone() };
        for path in BTreeSet::from_iter(devices) {
            let label = path.to_string_lossy().into_owned();
            witnesses.spawn(WitnessKind::Ptp, &label, move || PtpFile::open(&path).map(ptp::PtpClient::new));
        }
        let seconds_file = Path::new(rtc::SECONDS_FILE);
        if seconds_file.exists() {
            witnesses.spawn(WitnessKind::Rtc, rtc::DEVICE, || rtc::RtcClient::open(seconds_file));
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
        open: impl FnOnce() -> Result<C, Failure> + Send + 'static,
    ) {
        let witness = WitnessId { kind, address: text::printable(address) };
        let (keep_alive, dropped) = mpsc::channel();
        let (id, sender) = (witness.clone(), self.report_sender.clone());
        let report = move |response| _ = sender.send(WitnessReport { witness: id.clone(), response });
        let thread = std::thread::Builder::new().name(kind.name().into()).spawn(move || match open() {
            Ok(client) => keep_asking(client, report, &dropped),
            Err(failure) => report(Response::Failed(failure)),
        });
        let response = match thread {
            Ok(_) => Response::Pending,
            Err(error) => Response::Failed(Failure::System(error.raw_os_error().unwrap_or(libc::EAGAIN))),
        };
        self.introductions.push(WitnessReport { witness, response });
        self.keep_alive.push(keep_alive);
    }
}

fn keep_asking(mut client: impl Client, report: impl Fn(Response), dropped: &Receiver<()>) {
    loop {
        let turn = client.ask();
        let asked_at = local_time().raw;
        turn.response.into_iter().for_each(&report);
        if !turn.pause.is_some_and(|pause| wait_until(asked_at + pause, dropped)) {
            return;
        }
    }
}

/// False if the run ended first. Sleeps go by MONOTONIC, which a time daemon may slow by a tenth, so a long wait
/// for a time of MONOTONIC_RAW is taken in parts.
fn wait_until(raw: Nanos, dropped: &Receiver<()>) -> bool {
    loop {
        let left = raw - local_time().raw;
        let part = if left > SHORT_WAIT { left - left / 8 } else { left };
        let goes_on = dropped.recv_timeout(units::duration(part)) == Err(RecvTimeoutError::Timeout);
        if !goes_on || part == left {
            return goes_on;
        }
    }
}
