//! Reads a PTP hardware clock by the best request that its driver has.

use super::client::{Client, Turn, local_time};
use super::pace;
use crate::app::host::probe::ptp::{PtpDevice, PtpRequest};
use crate::app::true_time::observation::{Failure, LocalTime, Reading, Response, Timescale};
use crate::counter::units::{MICROSECOND, Nanos, SECOND};

/// No PTP clock moves in larger steps, and no cross-timestamp is further out.
const RESOLUTION: Nanos = MICROSECOND;
/// A network card's clock cannot be read while its link is down.
const RETRY_PAUSE: Nanos = 10 * SECOND;

pub struct PtpClient<D> {
    device: D,
    timescale: Timescale,
    /// The sum of its pauses.
    age: Nanos,
}

impl<D: PtpDevice> PtpClient<D> {
    pub fn new(device: D) -> Self {
        let timescale = match device.clock_name().unwrap_or_default().as_str() {
            "KVM virtual PTP" | "ptp_vmw" => Timescale::Hypervisor,
            "hyperv" => Timescale::HypervisorSamples,
            name if name.starts_with("vmclock") => Timescale::HypervisorUtcOrTai,
            _ => Timescale::Unknown,
        };
        Self { device, timescale, age: 0 }
    }

    fn read_by(&self, request: PtpRequest) -> Result<Reading, Failure> {
        let mut before = local_time();
        let sample = self.device.sample(request)?;
        let mut after = local_time();
        // The kernel's own stamps are closer. They are used only if they lie inside this bracket: a time namespace
        // moves our MONOTONIC_RAW and not the kernel's.
        let inside = |low: Nanos, value: Nanos, high: Nanos| (low..=high).contains(&value);
        if inside(before.wall, sample.wall_before, sample.wall_after) && sample.wall_after <= after.wall {
            let raw = sample.raw.filter(|&raw| inside(before.raw, raw, after.raw));
            before = LocalTime { raw: raw.unwrap_or(before.raw), wall: sample.wall_before };
            after = LocalTime { raw: raw.unwrap_or(after.raw), wall: sample.wall_after };
        }
        Ok(Reading {
            before,
            after,
            at_most: sample.device.saturating_add(RESOLUTION),
            at_least: sample.device.saturating_sub(RESOLUTION),
            timescale: self.timescale,
        })
    }
}

impl<D: PtpDevice> Client for PtpClient<D> {
    fn ask(&mut self) -> Turn {
        let outcome = (self.read_by(PtpRequest::Precise))
            .or_else(|_| self.read_by(PtpRequest::Extended))
            .or_else(|_| self.read_by(PtpRequest::Basic));
        let (response, pause) = match outcome {
            Ok(reading) => (Response::Reading(reading), Some(pace::local(self.age))),
            Err(Failure::System(libc::ENOTTY)) => (Response::Failed(Failure::NotPtpClock), None),
            Err(failure) => (Response::Failed(failure), Some(RETRY_PAUSE)),
        };
        self.age += pause.unwrap_or(0);
        Turn { response: Some(response), pause }
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;
    use crate::app::host::probe::ptp::{PtpFile, PtpSample};
    use crate::app::true_time::evidence::fit;

    /// A driver whose clock is 37 s ahead of wall time, and which refuses all requests but one with `errno`.
    struct Driver {
        name: &'static str,
        has: Option<PtpRequest>,
        errno: i32,
        namespace_offset: Nanos,
    }

    const NIC: Driver = Driver { name: "igb", has: None, errno: libc::EOPNOTSUPP, namespace_offset: 0 };

    impl PtpDevice for Driver {
        fn clock_name(&self) -> Option<String> {
            Some(self.name.into())
        }

        fn sample(&self, request: PtpRequest) -> io::Result<PtpSample> {
            let now = local_time();
            let raw = (request == PtpRequest::Precise).then_some(now.raw - self.namespace_offset);
            let sample = PtpSample {
                device: now.wall + 37 * SECOND,
                wall_before: now.wall,
                wall_after: now.wall,
                raw,
            };
            if self.has == Some(request) { Ok(sample) } else { Err(io::Error::from_raw_os_error(self.errno)) }
        }
    }

    fn reading(driver: Driver) -> Reading {
        match PtpClient::new(driver).ask().response {
            Some(Response::Reading(reading)) => reading,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn each_request_serves_when_it_is_the_only_one() {
        for request in [PtpRequest::Precise, PtpRequest::Extended, PtpRequest::Basic] {
            let reading = reading(Driver { has: Some(request), ..NIC });
            assert_eq!(fit::lead_over(&reading), crate::counter::interval::RealInterval::around(-37e9, 1e3));
            assert_eq!(fit::offset(&reading), None);
            assert!(request != PtpRequest::Precise || reading.before.raw == reading.after.raw);
        }
    }

    #[test]
    fn a_hypervisors_clock_tells_the_time_even_inside_a_time_namespace() {
        let start = local_time().raw;
        let has = Some(PtpRequest::Precise);
        let reading = reading(Driver { name: "KVM virtual PTP", has, namespace_offset: 99 * SECOND, ..NIC });
        assert!(reading.before.raw >= start && reading.timescale == Timescale::Hypervisor);
        let timescale = |name| self::reading(Driver { name, has, ..NIC }).timescale;
        assert_eq!(
            ["hyperv", "vmclock0"].map(timescale),
            [Timescale::HypervisorSamples, Timescale::HypervisorUtcOrTai]
        );
    }

    #[test]
    fn a_device_that_fails_is_tried_again_and_a_file_that_is_no_clock_is_not() {
        let down = PtpClient::new(Driver { errno: libc::ENETDOWN, ..NIC }).ask();
        assert_eq!(down.response, Some(Response::Failed(Failure::System(libc::ENETDOWN))));
        assert!(down.pause.is_some());
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(PtpFile::open(file.path()).err(), Some(Failure::NotPtpClock));
    }
}
