//! Asks an NTP server that the user named.

use std::net::{SocketAddr, ToSocketAddrs};

use super::address::Server;
use super::client::{Client, Turn, local_time};
use super::{pace, sntp_packet, udp};
use crate::app::true_time::observation::{Failure, Response};
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// The wait for a reply. The longest is more than a round trip by satellite.
const TIMEOUTS: std::ops::RangeInclusive<Nanos> = 100 * MILLISECOND..=SECOND;
/// Short enough for a second try within a second, and long enough for any path on land.
const FIRST_TIMEOUT: Nanos = 500 * MILLISECOND;
/// Once a server has answered, a reply that takes this many times as long is taken for lost.
const ROUND_TRIPS_PER_TIMEOUT: Nanos = 4;
const LOOKUP_PAUSE: Nanos = 30 * SECOND;

pub struct SntpClient {
    server: Server,
    /// The first is in use. Empty until the name has been looked up.
    addresses: Vec<SocketAddr>,
    started: Nanos,
    requests: u32,
    timeout: Nanos,
}

impl SntpClient {
    pub fn new(server: Server) -> Self {
        Self { server, addresses: Vec::new(), started: local_time().raw, requests: 0, timeout: FIRST_TIMEOUT }
    }
}

impl Client for SntpClient {
    fn ask(&mut self) -> Turn {
        if self.addresses.is_empty() {
            self.addresses.extend(
                (self.server.host.as_str(), self.server.port).to_socket_addrs().into_iter().flatten(),
            );
        }
        let Some(&address) = self.addresses.first() else {
            return Turn {
                response: Some(Response::Failed(Failure::UnknownHost)),
                pause: Some(LOOKUP_PAUSE),
            };
        };
        let nonce = udp::nonce();
        let outcome =
            udp::exchange(address, &sntp_packet::request(nonce), self.timeout, |packet, before, after| {
                sntp_packet::parse(packet, nonce, before, after)
            });
        self.requests = self.requests.saturating_add(1);
        let timeout = match outcome {
            Ok(reading) => {
                // The addresses of one name may be different clocks, whose readings must not be mixed.
                self.addresses.truncate(1);
                ROUND_TRIPS_PER_TIMEOUT * (reading.after.raw - reading.before.raw)
            }
            Err(_) => {
                self.addresses.rotate_left(1);
                2 * self.timeout
            }
        };
        self.timeout = timeout.clamp(*TIMEOUTS.start(), *TIMEOUTS.end());
        let age = local_time().raw - self.started;
        let pause = match outcome {
            Err(Failure::Denied) => None,
            Err(Failure::RateLimited) => Some(pace::RATE_LIMITED_PAUSE),
            _ if self.addresses.iter().all(|address| address.ip().is_loopback()) => Some(pace::local(age)),
            _ => Some(pace::remote(self.requests, age)),
        };
        // A failure is not final while the name has an address that has not been tried.
        let is_final = self.requests as usize >= self.addresses.len() || pause.is_none();
        let response = match outcome {
            Ok(reading) => Some(Response::Reading(reading)),
            Err(Failure::Refused | Failure::System(_)) if !is_final => None,
            Err(failure) => Some(Response::Failed(failure)),
        };
        Turn { response, pause }
    }
}
