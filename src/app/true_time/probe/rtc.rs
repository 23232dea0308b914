//! Reads the real-time clock through sysfs, which needs no privilege.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::client::{Client, Turn, local_time};
use super::rtc_tracker::{self, RtcRead, RtcTracker};
use crate::app::true_time::observation::{Failure, Response};

pub const DEVICE: &str = "rtc0";
pub const SECONDS_FILE: &str = "/sys/class/rtc/rtc0/since_epoch";

pub struct RtcClient {
    file: File,
    tracker: RtcTracker,
}

impl RtcClient {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        Ok(Self { file: File::open(path)?, tracker: RtcTracker::default() })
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
                self.tracker = RtcTracker::default();
                Turn { response: Some(Response::Failed(failure)), pause: Some(rtc_tracker::RETRY_PAUSE) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::units::SECOND;

    #[test]
    fn the_file_is_read_afresh_each_time_and_nonsense_is_no_time() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut client = RtcClient::open(file.path()).unwrap();
        let mut ask = |text: &str| {
            std::fs::write(file.path(), text).unwrap();
            client.ask().response.unwrap()
        };
        let first = ask("1798218165\n");
        assert!(matches!(first, Response::Reading(reading) if reading.at_least == 1_798_218_165 * SECOND));
        for text in ["", "-1\n", "soon\n", "99999999999999999999999999999999999999"] {
            assert_eq!(ask(text), Response::Failed(Failure::Malformed));
        }
    }
}
