//! The `tracking` request and reply of chronyd's command protocol, version 6.

use crate::app::true_time::observation::{Failure, Tracking};
use crate::counter::units::Nanos;

/// chronyd ignores a request that is shorter than its reply.
const LENGTH: usize = 104;
const HEADER_LENGTH: usize = 28;
const VERSION: u8 = 6;
const REQUEST_TYPE: u8 = 1;
const REPLY_TYPE: u8 = 2;
const TRACKING_COMMAND: u16 = 33;
const TRACKING_REPLY: u16 = 5;
const LEAP_UNSYNCHRONISED: u16 = 3;
/// The reference ids of the `local` directive, and of a time that was typed in.
const OWN_CLOCK_IDS: [u32; 2] = [0x7f7f_0101, u32::from_be_bytes(*b"MANU")];
/// chronyd's own limit on the frequency.
const LARGEST_FREQUENCY_PPM: f64 = 500_000.0;

// Where the fields are, in bytes.
const COMMAND: usize = 4;
const REQUEST_SEQUENCE: usize = 8;
const REPLY_CODE: usize = 6;
const STATUS: usize = 8;
const REPLY_SEQUENCE: usize = 16;
const REFERENCE_ID: usize = 28;
const STRATUM: usize = 52;
const LEAP: usize = 54;
const CORRECTION: usize = 68;
const FREQUENCY: usize = 80;
const RESIDUAL: usize = 84;
const SKEW: usize = 88;
const ROOT_DELAY: usize = 92;
const ROOT_DISPERSION: usize = 96;

pub fn request(sequence: u32) -> [u8; LENGTH] {
    let mut packet = [0; LENGTH];
    packet[..2].copy_from_slice(&[VERSION, REQUEST_TYPE]);
    packet[COMMAND..][..2].copy_from_slice(&TRACKING_COMMAND.to_be_bytes());
    packet[REQUEST_SEQUENCE..][..4].copy_from_slice(&sequence.to_be_bytes());
    packet
}

/// `Malformed` also stands for the reply to another request, so the right one may still follow.
pub fn parse(packet: &[u8], sequence: u32) -> Result<Tracking, Failure> {
    let short = |at: usize| u16::from_be_bytes([packet[at], packet[at + 1]]);
    let long = |at: usize| u32::from_be_bytes(std::array::from_fn(|index| packet[at + index]));
    let is_reply = packet.len() >= HEADER_LENGTH
        && packet[..2] == [VERSION, REPLY_TYPE]
        && short(COMMAND) == TRACKING_COMMAND
        && long(REPLY_SEQUENCE) == sequence;
    if is_reply && short(STATUS) != 0 {
        return Err(Failure::Denied);
    }
    if !is_reply || packet.len() < LENGTH || short(REPLY_CODE) != TRACKING_REPLY {
        return Err(Failure::Malformed);
    }
    if OWN_CLOCK_IDS.contains(&long(REFERENCE_ID)) {
        return Err(Failure::OwnClock);
    }
    if short(LEAP) >= LEAP_UNSYNCHRONISED || !(1..16).contains(&short(STRATUM)) {
        return Err(Failure::Unsynchronised);
    }
    let nanos = |at: usize| (float(long(at)) * 1e9).round() as Nanos;
    let tracking = Tracking {
        correction: nanos(CORRECTION),
        frequency_ppm: float(long(FREQUENCY)),
        residual_ppm: float(long(RESIDUAL)),
        skew_ppm: float(long(SKEW)),
        root_delay: nanos(ROOT_DELAY),
        root_dispersion: nanos(ROOT_DISPERSION),
    };
    let is_possible = tracking.frequency_ppm.abs() <= LARGEST_FREQUENCY_PPM
        && tracking.skew_ppm >= 0.0
        && tracking.root_delay >= 0
        && tracking.root_dispersion >= 0;
    if is_possible { Ok(tracking) } else { Err(Failure::Malformed) }
}

/// A signed exponent of 7 bits above a signed coefficient of 25.
fn float(bits: u32) -> f64 {
    let (exponent, coefficient) = (bits as i32 >> 25, (bits << 7) as i32 >> 7);
    f64::from(coefficient) * 2_f64.powi(exponent - 25)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(at: usize, bytes: &[u8]) -> Vec<u8> {
        let mut packet = vec![0; LENGTH];
        let usual: [(usize, &[u8]); 4] = [
            (0, &[6, 2, 0, 0, 0, 33, 0, 5]),
            (REPLY_SEQUENCE + 3, &[7]),
            (REFERENCE_ID, b"GPS"),
            (STRATUM, &[0, 1]),
        ];
        for (at, bytes) in usual.into_iter().chain([(at, bytes)]) {
            packet[at..at + bytes.len()].copy_from_slice(bytes);
        }
        packet
    }

    #[test]
    fn both_parts_of_a_float_have_a_sign() {
        assert_eq!([0, 0x0480_0000, 0x0580_0000, 0xfe80_0000].map(float), [0.0, 1.0, -1.0, 0.125]);
        assert_eq!(parse(&with(CORRECTION, &[0x05, 0x80]), 7).unwrap().correction, -1_000_000_000);
    }

    #[test]
    fn replies_that_give_no_time_say_why() {
        for (packet, failure) in [
            (with(0, &[])[..LENGTH - 1].to_vec(), Failure::Malformed),
            (with(REPLY_SEQUENCE, &[1]), Failure::Malformed),
            (with(SKEW, &[0x05, 0x80]), Failure::Malformed),
            (with(STATUS, &[0, 2])[..HEADER_LENGTH].to_vec(), Failure::Denied),
            (with(REFERENCE_ID, &[0x7f, 0x7f, 1, 1]), Failure::OwnClock),
            (with(LEAP, &[0, 3]), Failure::Unsynchronised),
            (with(STRATUM, &[0, 0]), Failure::Unsynchronised),
        ] {
            assert_eq!(parse(&packet, 7), Err(failure));
        }
    }
}
