//! How often each witness is asked. The simulator keeps the same pace.

use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// The first requests to a remote server come in a burst, as with ntpd's `iburst`. Its rate limit allows eight.
const BURST_REQUESTS: u32 = 6;
/// That limit wants 2 s between requests, and a wait may end an eighth early.
const BURST_PAUSE: Nanos = 2_300 * MILLISECOND;
/// From above the 15 s that RFC 4330 asks for, to NTP's usual polling interval.
const REMOTE_PAUSES: std::ops::RangeInclusive<Nanos> = 18 * SECOND..=64 * SECOND;
/// Asking on this machine costs microseconds and troubles nobody.
const LOCAL_PAUSES: std::ops::RangeInclusive<Nanos> = 10 * MILLISECOND..=SECOND;
/// Bounds narrow with the time since the first request, so pauses can grow as a share of it.
const REMOTE_PAUSES_PER_AGE: Nanos = 4;
const LOCAL_PAUSES_PER_AGE: Nanos = 100;

/// chronyd's figures change only when it polls its sources.
pub const CHRONY_PAUSE: Nanos = 2 * SECOND;
/// The kernel changes its slew once a second.
pub const PLL_PAUSE: Nanos = SECOND / 2;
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
    fn a_remote_server_is_asked_within_the_limits_of_ntpd_and_of_rfc_4330() {
        let (mut age, mut pauses) = (0, Vec::new());
        while age < HOUR {
            pauses.push(remote(pauses.len() as u32 + 1, age));
            age += pauses[pauses.len() - 1];
        }
        let is_at_least = |least: Nanos| move |&pause: &Nanos| pause - pause / 8 >= least;
        assert!(pauses.iter().all(is_at_least(2 * SECOND)) && pauses.len() < 80, "{pauses:?}");
        assert!(pauses[5..].iter().all(is_at_least(15 * SECOND)), "{pauses:?}");
    }
}
