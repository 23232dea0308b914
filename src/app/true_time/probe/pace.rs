//! How often each witness is asked. The simulator keeps the same pace.

use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// The first requests to a remote server come in a burst, so that a short check has a narrow round trip to choose.
const BURST_REQUESTS: u32 = 4;
const BURST_PAUSE: Nanos = 60 * MILLISECOND;
/// The least that ntpd's rate limit allows between requests, and NTP's usual polling interval.
const REMOTE_PAUSES: std::ops::RangeInclusive<Nanos> = 2 * SECOND..=64 * SECOND;
/// Asking on this machine costs microseconds and troubles nobody.
const LOCAL_PAUSES: std::ops::RangeInclusive<Nanos> = 10 * MILLISECOND..=SECOND;
/// Bounds narrow with the time since the first request, so pauses can grow as a share of it.
const REMOTE_PAUSES_PER_AGE: Nanos = 4;
const LOCAL_PAUSES_PER_AGE: Nanos = 100;

/// chronyd's figures change only when it polls its sources.
pub const CHRONY_PAUSE: Nanos = 2 * SECOND;
/// After a server has asked for fewer requests: NTP's longest usual polling interval.
pub const RATE_LIMITED_PAUSE: Nanos = 1_024 * SECOND;

/// For a server on another machine, which has had `requests` in the time `age`.
pub fn remote(requests: u32, age: Nanos) -> Nanos {
    if requests < BURST_REQUESTS {
        return BURST_PAUSE;
    }
    (age / REMOTE_PAUSES_PER_AGE).clamp(*REMOTE_PAUSES.start(), *REMOTE_PAUSES.end())
}

/// For a device, or a server on loopback, that was first asked `age` ago.
pub fn local(age: Nanos) -> Nanos {
    (age / LOCAL_PAUSES_PER_AGE).clamp(*LOCAL_PAUSES.start(), *LOCAL_PAUSES.end())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::units::HOUR;

    #[test]
    fn a_remote_server_gets_a_short_burst_and_then_requests_seconds_apart() {
        let (mut age, mut pauses) = (0, Vec::new());
        while age < HOUR {
            pauses.push(remote(pauses.len() as u32 + 1, age));
            age += pauses[pauses.len() - 1];
        }
        assert!(pauses[3..].iter().all(|&pause| pause >= 2 * SECOND) && pauses.len() < 80, "{pauses:?}");
    }
}
