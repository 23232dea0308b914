//! The flags that name witnesses.

use std::net::SocketAddr;
use std::path::PathBuf;

use super::probe::NamedWitnesses;
use super::probe::address::{self, Server};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Witnesses of true time")]
pub struct WitnessArgs {
    /// Also measure against this NTP server; may be repeated. No packet leaves the machine without it
    #[arg(long, global = true, value_name = "HOST[:PORT]", value_parser = address::ntp_server)]
    ntp: Vec<Server>,
    /// Where this machine's chronyd answers [default: 127.0.0.1:323, if /run/chrony exists]
    #[arg(long, global = true, value_name = "HOST:PORT", value_parser = address::chrony_address)]
    chrony: Option<SocketAddr>,
    /// A Precision Time Protocol clock to measure against, such as /dev/ptp0; may be repeated [default: those that
    /// can be read]
    #[arg(long, global = true, value_name = "DEVICE")]
    ptp: Vec<PathBuf>,
}

impl WitnessArgs {
    pub fn named(&self) -> NamedWitnesses {
        NamedWitnesses { ntp: self.ntp.clone(), chrony: self.chrony, ptp: self.ptp.clone() }
    }

    pub fn given(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            ("--ntp", !self.ntp.is_empty()),
            ("--chrony", self.chrony.is_some()),
            ("--ptp", !self.ptp.is_empty()),
        ];
        flags.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag))
    }
}
