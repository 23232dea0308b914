//! Follows the kernel's phase-locked loop, through which ntpd and systemd-timesyncd slew an offset out.

use super::client::{Client, Turn};
use super::pace;
use crate::app::host::probe;
use crate::app::true_time::observation::Response;

pub const ADDRESS: &str = "adjtimex";
/// Less than this is the loop's everyday work, and is not worth a line of a recording.
pub const LEAST_SLEW_PPM: f64 = 10.0;

pub struct PllClient;

impl Client for PllClient {
    fn ask(&mut self) -> Turn {
        let slew = probe::pll_slew_ppm().filter(|ppm| ppm.abs() >= LEAST_SLEW_PPM);
        Turn { response: slew.map(Response::Slewing), pause: Some(pace::PLL_PAUSE) }
    }
}
