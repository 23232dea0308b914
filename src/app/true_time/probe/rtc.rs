//! Reads the real-time clock through sysfs, which needs no privilege.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::client::{Client, Turn, local_time};
use super::rtc_tracker::{self, RtcRead, RtcTracker};
use crate::app::host::probe::attribute;
use crate::app::true_time::observation::{Failure, Response};

pub const DEVICE: &str = "rtc0";
pub const FOLDER: &str = "/sys/class/rtc/rtc0";
/// The drivers for which each read is a call to firmware: EFI's, OPAL's, and that of RTAS on POWER.
const FIRMWARE_DRIVERS: [&str; 3] = ["rtc-efi", "opal", "rtc-generic"];
/// It returns the system's own wall time.
const MIRRORING_DRIVER: &str = "meson-vrtc";

pub struct RtcClient {
    file: File,
    is_costly: bool,
    tracker: RtcTracker,
}

impl RtcClient {
    pub fn open(folder: &Path) -> Result<Self, Failure> {
        let driver = attribute::read(folder.join("name")).unwrap_or_default();
        if driver.contains(MIRRORING_DRIVER) {
            return Err(Failure::OwnClock);
        }
        let is_costly = FIRMWARE_DRIVERS.iter().any(|name| driver.contains(name));
        Ok(Self {
            file: File::open(folder.join("since_epoch"))?,
            is_costly,
            tracker: RtcTracker::new(is_costly),
        })
    }

    fn read(&self) -> Result<RtcRead, Failure> {
        let mut text = [0; 32];
        let before = local_time();
        // sysfs asks the device afresh at each read from the start.
        let length = self.file.read_at(&mut text, 0)?;
        let after = local_time();
        Ok(RtcRead { before, after, seconds: seconds(&text[..length]).ok_or(Failure::Malformed)? })
    }
}

pub fn seconds(text: &[u8]) -> Option<u32> {
    str::from_utf8(text).ok()?.trim().parse().ok()
}

impl Client for RtcClient {
    fn ask(&mut self) -> Turn {
        match self.read() {
            Ok(read) => self.tracker.observe(read),
            Err(failure) => {
                self.tracker = RtcTracker::new(self.is_costly);
                Turn { response: Some(Response::Failed(failure)), pause: Some(rtc_tracker::RETRY_PAUSE) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::units::SECOND;

    fn driver(name: &str) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (file, text) in [("name", name), ("since_epoch", "1")] {
            std::fs::write(folder.path().join(file), text).unwrap();
        }
        folder
    }

    #[test]
    fn firmware_is_spared_and_the_systems_own_time_is_no_witness() {
        let open = |name| RtcClient::open(driver(name).path()).map(|client| client.is_costly);
        assert_eq!(
            ["rtc_cmos rtc_cmos", "rtc-efi rtc-efi.0", "opal-rtc opal-rtc"].map(open),
            [false, true, true].map(Ok)
        );
        assert_eq!(open("meson-vrtc ff8000a8.rtc"), Err(Failure::OwnClock));
    }

    #[test]
    fn the_file_is_read_afresh_each_time_and_nonsense_is_no_time() {
        let folder = driver("rtc_cmos 00:01");
        let mut client = RtcClient::open(folder.path()).unwrap();
        let mut ask = |text: &str| {
            std::fs::write(folder.path().join("since_epoch"), text).unwrap();
            client.ask().response.unwrap()
        };
        let first = ask("1798218165\n");
        assert!(matches!(first, Response::Reading(reading) if reading.at_least == 1_798_218_165 * SECOND));
        for text in ["", "-1\n", "soon\n", "99999999999999999999999999999999999999"] {
            assert_eq!(ask(text), Response::Failed(Failure::Malformed));
        }
    }
}
