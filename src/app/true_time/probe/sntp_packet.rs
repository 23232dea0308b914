//! The request and the reply of SNTP (RFC 5905).

use crate::app::true_time::observation::{Failure, LocalTime, Reading, Timescale};
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

const LENGTH: usize = 48;
const VERSION: u8 = 4;
const CLIENT_MODE: u8 = 3;
const SERVER_MODE: u8 = 4;
const LEAP_UNSYNCHRONISED: u8 = 3;
const STRATUM_UNSYNCHRONISED: u8 = 16;
/// A server whose root distance reaches RFC 5905's MAXDISP does not know the time.
const LARGEST_ERROR: Nanos = 16 * SECOND;
/// No sound server takes longer over a request.
const USUAL_HOLD: Nanos = MILLISECOND;
/// From 1900, where NTP's first era begins, to 1970.
const UNIX_EPOCH_SECONDS: i128 = 2_208_988_800;
/// 2026-01-01. It is no earlier than this, whatever a machine with a dead battery believes.
const EARLIEST_PRESENT: Nanos = 1_767_225_600 * SECOND;

// Where the fields are, in bytes.
const STRATUM: usize = 1;
const PRECISION: usize = 3;
const ROOT_DELAY: usize = 4;
const ROOT_DISPERSION: usize = 8;
const REFERENCE_ID: usize = 12;
const ORIGIN_TIME: usize = 24;
const RECEIVE_TIME: usize = 32;
const TRANSMIT_TIME: usize = 40;

/// The server echoes `nonce`. It stands in the place of the client's time, which the server has no need to know.
pub fn request(nonce: u64) -> [u8; LENGTH] {
    let mut packet = [0; LENGTH];
    packet[0] = VERSION << 3 | CLIENT_MODE;
    packet[TRANSMIT_TIME..].copy_from_slice(&nonce.to_be_bytes());
    packet
}

/// The reading in a reply that was asked for at `before` and came at `after`.
/// `Malformed` also stands for the reply to another request, so the right one may still follow.
pub fn parse(packet: &[u8], nonce: u64, before: LocalTime, after: LocalTime) -> Result<Reading, Failure> {
    let packet: &[u8; LENGTH] = packet.first_chunk().ok_or(Failure::Malformed)?;
    let word = |at: usize| -> [u8; 4] { std::array::from_fn(|index| packet[at + index]) };
    let timestamp = |at: usize| u64::from_be_bytes(std::array::from_fn(|index| packet[at + index]));
    let (leap, version, mode) = (packet[0] >> 6, packet[0] >> 3 & 7, packet[0] & 7);
    if mode != SERVER_MODE || !(1..=VERSION).contains(&version) || timestamp(ORIGIN_TIME) != nonce {
        return Err(Failure::Malformed);
    }
    let (stratum, reference_id) = (packet[STRATUM], word(REFERENCE_ID));
    match (stratum, &reference_id) {
        (0, b"RATE") => return Err(Failure::RateLimited),
        (0, b"DENY" | b"RSTR") => return Err(Failure::Denied),
        (0 | STRATUM_UNSYNCHRONISED.., _) => return Err(Failure::Unsynchronised),
        _ if leap == LEAP_UNSYNCHRONISED => return Err(Failure::Unsynchronised),
        _ => {}
    }

    // Seconds with 16 binary places, rounded up.
    let short = |at: usize| (Nanos::from(u32::from_be_bytes(word(at))) * SECOND + 0xffff) >> 16;
    let precision = (2_f64.powi((packet[PRECISION] as i8).into()) * 1e9).ceil() as Nanos;
    let error = precision.saturating_add(short(ROOT_DELAY) / 2 + short(ROOT_DISPERSION));
    if error >= LARGEST_ERROR {
        return Err(Failure::Unsynchronised);
    }
    let time = |at: usize| unix_time(timestamp(at), before.wall).ok_or(Failure::Malformed);
    let (received, transmitted) = (time(RECEIVE_TIME)?, time(TRANSMIT_TIME)?);
    let (at_most, at_least) = (received.saturating_add(precision), transmitted.saturating_sub(precision));
    // The server cannot have held the request for longer than it was away, by clocks that may be slow or stand still.
    let longest_hold =
        after.raw.saturating_sub(before.raw).max(0).saturating_mul(2).saturating_add(USUAL_HOLD);
    if !(-4 * precision..=longest_hold).contains(&at_least.saturating_sub(at_most)) {
        return Err(Failure::Malformed);
    }
    // ntpd and chronyd use these ids while they smear a leap second, and are then up to a second from UTC.
    let is_smearing = matches!(reference_id, [254, ..] | [127, 127, 1, 255]);
    let free_running = match &reference_id {
        // chronyd's `local` mode, and ntpd's driver for the local clock.
        [127, 127, 1, 0..=254] | b"LOCL" | b"LCL\0" | b"MANU" => true,
        // ntpd's orphan mode. A server that follows another on its own machine has a root delay.
        [127, 0, 0, 1] | b"LOOP" => short(ROOT_DELAY) == 0,
        _ => false,
    };
    let timescale = Timescale::Utc { error: error + if is_smearing { SECOND } else { 0 }, free_running };
    Ok(Reading { before, after, at_most, at_least, timescale })
}

/// Timestamps repeat every 136 years, first in 2036. This takes the era that is nearest to `present`.
/// Zero means that the server has no time to give.
fn unix_time(timestamp: u64, present: Nanos) -> Option<Nanos> {
    let present = (i128::from(present.max(EARLIEST_PRESENT) / SECOND) + UNIX_EPOCH_SECONDS) << 32;
    let nearest = present + i128::from(timestamp.wrapping_sub(present as u64) as i64);
    let nanos = ((nearest - (UNIX_EPOCH_SECONDS << 32)) * i128::from(SECOND)) >> 32;
    if timestamp == 0 { None } else { Nanos::try_from(nanos).ok() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::units::YEAR;

    const NONCE: u64 = 0x0123_4567_89ab_cdef;
    const NOW: Nanos = EARLIEST_PRESENT + YEAR;

    /// A reply at `NOW` from stratum 2, with a precision of 954 ns, 0.5 s of root delay and 0.25 s of dispersion.
    fn parsed(change: impl FnOnce(&mut Vec<u8>)) -> Result<Reading, Failure> {
        let now = (((NOW / SECOND) as u64 + UNIX_EPOCH_SECONDS as u64) << 32).to_be_bytes();
        let head = [0x24, 2, 0, -20_i8 as u8, 0, 0, 0x80, 0, 0, 0, 0x40, 0, 192, 0, 2, 1];
        let mut packet = [&head[..], &now, &NONCE.to_be_bytes(), &now, &now].concat();
        change(&mut packet);
        let local = |raw| LocalTime { raw, wall: NOW + raw };
        parse(&packet, NONCE, local(0), local(MILLISECOND))
    }

    fn with(at: usize, bytes: &[u8]) -> Result<Reading, Failure> {
        parsed(|packet| packet[at..at + bytes.len()].copy_from_slice(bytes))
    }

    #[test]
    fn a_reply_gives_its_times_and_its_root_distance() {
        let reading = parsed(|packet| packet.extend([0; 20])).unwrap();
        assert_eq!((reading.at_most, reading.at_least), (NOW + 954, NOW - 954));
        assert_eq!(reading.timescale, Timescale::Utc { error: SECOND / 2 + 954, free_running: false });
        let smeared = with(REFERENCE_ID, &[254, 1, 2, 3]).unwrap();
        assert_eq!(smeared.timescale, Timescale::Utc { error: 3 * SECOND / 2 + 954, free_running: false });
    }

    #[test]
    fn a_server_without_a_source_is_known_by_its_reference_id() {
        let is_free_running = |id: [u8; 4], root_delay: u8| {
            let reading = parsed(|packet| {
                packet[ROOT_DELAY + 2] = root_delay;
                packet[REFERENCE_ID..][..4].copy_from_slice(&id);
            });
            matches!(reading.unwrap().timescale, Timescale::Utc { free_running: true, .. })
        };
        assert!(
            [[127, 127, 1, 1], [127, 0, 0, 1], *b"LOOP", *b"LOCL"]
                .into_iter()
                .all(|id| is_free_running(id, 0))
        );
        assert!(!is_free_running([127, 0, 0, 1], 1) && !is_free_running(*b"GPS\0", 0));
    }

    #[test]
    fn replies_that_give_no_time_say_why() {
        let kiss = |code: &[u8; 4]| {
            parsed(|packet| {
                packet[STRATUM] = 0;
                packet[REFERENCE_ID..][..4].copy_from_slice(code);
            })
        };
        for (reply, failure) in [
            (parsed(|packet| packet.truncate(47)), Failure::Malformed),
            (with(0, &[0x23]), Failure::Malformed),
            (with(ORIGIN_TIME, &[9]), Failure::Malformed),
            (with(TRANSMIT_TIME, &[0; 8]), Failure::Malformed),
            (with(TRANSMIT_TIME + 4, &[0x80]), Failure::Malformed),
            (with(RECEIVE_TIME + 4, &[0x80]), Failure::Malformed),
            (with(0, &[0xe4]), Failure::Unsynchronised),
            (with(STRATUM, &[16]), Failure::Unsynchronised),
            (with(ROOT_DISPERSION, &[0, 16]), Failure::Unsynchronised),
            (with(PRECISION, &[127]), Failure::Unsynchronised),
            (kiss(b"INIT"), Failure::Unsynchronised),
            (kiss(b"RATE"), Failure::RateLimited),
            (kiss(b"RSTR"), Failure::Denied),
        ] {
            assert_eq!(reply, Err(failure));
        }
    }

    #[test]
    fn the_era_is_right_after_2036_even_on_a_machine_that_believes_in_1970() {
        const SECOND_ERA: Nanos = 2_085_978_496 * SECOND;
        for present in [0, NOW, SECOND_ERA + 60 * YEAR] {
            assert_eq!(unix_time(1 << 32, present), Some(SECOND_ERA + SECOND));
            assert_eq!(unix_time(u64::MAX << 32, present), Some(SECOND_ERA - SECOND));
        }
    }
}
