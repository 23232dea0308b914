//! The requests that read a PTP hardware clock. Devices are opened for reading only.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::app::true_time::observation::Failure;
use crate::counter::units::{Nanos, SECOND};

const CLASS_FOLDER: &str = "/sys/class/ptp";

/// From the best to the one that every driver has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PtpRequest {
    /// `PTP_SYS_OFFSET_PRECISE`: the hardware reads both clocks at once.
    Precise,
    /// `PTP_SYS_OFFSET_EXTENDED`: the driver reads wall time just before and after the device.
    Extended,
    /// `PTP_SYS_OFFSET`: the kernel reads wall time around the call to the driver.
    Basic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PtpSample {
    pub device: Nanos,
    pub wall_before: Nanos,
    pub wall_after: Nanos,
    /// MONOTONIC_RAW at the very moment, which only the precise request gives.
    pub raw: Option<Nanos>,
}

/// The boundary behind which tests stand in for a driver.
pub trait PtpDevice: Send {
    /// What the driver calls the clock.
    fn clock_name(&self) -> Option<String>;
    fn sample(&self, request: PtpRequest) -> io::Result<PtpSample>;
}

/// The device files of the machine's PTP clocks.
pub fn all() -> Vec<PathBuf> {
    let entries = std::fs::read_dir(CLASS_FOLDER).into_iter().flatten().flatten();
    entries.map(|entry| Path::new("/dev").join(entry.file_name())).collect()
}

pub struct PtpFile {
    file: File,
    clock_name: Option<String>,
}

impl PtpFile {
    /// Merely opening some devices has effects, as with a watchdog, so what sysfs knows as another kind is refused.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let metadata = path.metadata()?;
        let folder =
            format!("/sys/dev/char/{}:{}", libc::major(metadata.rdev()), libc::minor(metadata.rdev()));
        let is_other_kind =
            std::fs::read_link(format!("{folder}/subsystem")).is_ok_and(|class| !class.ends_with("ptp"));
        if !metadata.file_type().is_char_device() || is_other_kind {
            return Err(Failure::NotPtpClock);
        }
        let file =
            OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
        let clock_name = std::fs::read_to_string(format!("{folder}/clock_name")).ok();
        Ok(Self { file, clock_name: clock_name.map(|name| name.trim().to_owned()) })
    }
}

impl PtpDevice for PtpFile {
    fn clock_name(&self) -> Option<String> {
        self.clock_name.clone()
    }

    fn sample(&self, request: PtpRequest) -> io::Result<PtpSample> {
        sample_through(request, |code, argument| {
            // SAFETY: `sample_through` passes a live value of the type that `code` reads and writes.
            let result = unsafe { libc::ioctl(self.file.as_raw_fd(), code, argument) };
            if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
        })
    }
}

/// Lays out the argument of `request`, passes it to `ioctl`, and reads the result from it.
fn sample_through(
    request: PtpRequest,
    ioctl: impl FnOnce(libc::Ioctl, *mut libc::c_void) -> io::Result<()>,
) -> io::Result<PtpSample> {
    let nanos = |time: libc::ptp_clock_time| time.sec.saturating_mul(SECOND).saturating_add(time.nsec.into());
    let bracketed = |[before, device, after]: [libc::ptp_clock_time; 3]| PtpSample {
        device: nanos(device),
        wall_before: nanos(before),
        wall_after: nanos(after),
        raw: None,
    };
    Ok(match request {
        PtpRequest::Precise => {
            // SAFETY: the type is plain integers, so all zeros is a valid value.
            let mut times: libc::ptp_sys_offset_precise = unsafe { std::mem::zeroed() };
            ioctl(libc::PTP_SYS_OFFSET_PRECISE, (&raw mut times).cast())?;
            let wall = times.sys_realtime;
            PtpSample { raw: Some(nanos(times.sys_monoraw)), ..bracketed([wall, times.device, wall]) }
        }
        PtpRequest::Extended => {
            // SAFETY: as above. Zero also chooses REALTIME, on kernels that offer a choice.
            let mut times: libc::ptp_sys_offset_extended = unsafe { std::mem::zeroed() };
            times.n_samples = 1;
            ioctl(libc::PTP_SYS_OFFSET_EXTENDED, (&raw mut times).cast())?;
            bracketed(times.ts[0])
        }
        PtpRequest::Basic => {
            // SAFETY: as above.
            let mut times: libc::ptp_sys_offset = unsafe { std::mem::zeroed() };
            times.n_samples = 1;
            ioctl(libc::PTP_SYS_OFFSET, (&raw mut times).cast())?;
            bracketed([times.ts[0], times.ts[1], times.ts[2]])
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Answers as linux/ptp_clock.h lays the argument out, in bytes and without libc's types:
    /// the first three times become 1, 2 and 3 seconds, each with 5 ns.
    fn kernel(code: libc::Ioctl, argument: *mut libc::c_void) -> io::Result<()> {
        let (number, size) = (code & 0xff, (code >> 16 & 0x1fff) as usize);
        // SAFETY: the request's code holds the size of its argument.
        let bytes = unsafe { std::slice::from_raw_parts_mut(argument.cast::<u8>(), size) };
        let header = match (number, size) {
            (8, 64) => 0,
            (9, 1_216) | (5, 832) => {
                assert!(bytes[..4] == 1_u32.to_ne_bytes() && bytes[4..16] == [0; 12]);
                16
            }
            _ => return Err(io::Error::from_raw_os_error(libc::ENOTTY)),
        };
        for (seconds, time) in (1_i64..=3).zip(bytes[header..].chunks_mut(16)) {
            time[..8].copy_from_slice(&seconds.to_ne_bytes());
            time[8..12].copy_from_slice(&5_u32.to_ne_bytes());
        }
        Ok(())
    }

    #[test]
    fn each_request_is_laid_out_as_the_kernel_has_it() {
        let [first, second, third] = [1, 2, 3].map(|seconds| seconds * SECOND + 5);
        let precise = PtpSample { device: first, wall_before: second, wall_after: second, raw: Some(third) };
        let bracketed = PtpSample { device: second, wall_before: first, wall_after: third, raw: None };
        assert_eq!(sample_through(PtpRequest::Precise, kernel).unwrap(), precise);
        assert_eq!(sample_through(PtpRequest::Extended, kernel).unwrap(), bracketed);
        assert_eq!(sample_through(PtpRequest::Basic, kernel).unwrap(), bracketed);
    }
}
