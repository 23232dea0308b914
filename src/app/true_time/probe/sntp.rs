//! Asks an NTP server that the user named.

use std::net::{SocketAddr, ToSocketAddrs};

use super::address::Server;
use super::client::{Client, Turn};
use super::{pace, sntp_packet, udp};
use crate::app::true_time::observation::{Failure, Reading, Response};
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// The wait for a reply. The longest is more than a round trip by satellite.
const TIMEOUTS: std::ops::RangeInclusive<Nanos> = 100 * MILLISECOND..=SECOND;
/// Long enough for any path on land.
const FIRST_TIMEOUT: Nanos = 500 * MILLISECOND;
/// Once a server has answered, a reply that takes this many times as long is taken for lost.
const ROUND_TRIPS_PER_TIMEOUT: Nanos = 4;
const LOOKUP_PAUSE: Nanos = 30 * SECOND;
/// After this many failures in a row the name is looked up again, since members of a pool come and go.
const FAILURES_PER_LOOKUP: u32 = 3;

pub struct SntpClient {
    look_up: Box<dyn FnMut() -> Vec<SocketAddr> + Send>,
    /// The first is in use. Empty until the name has been looked up.
    addresses: Vec<SocketAddr>,
    /// The one that gave the readings so far.
    replied_from: Option<SocketAddr>,
    /// The first reading of another address, which is reported once the change has been.
    held_back: Option<Reading>,
    /// A server on loopback is asked fast, until it objects.
    has_objected: bool,
    /// The sum of its pauses.
    age: Nanos,
    requests: u32,
    failures_in_a_row: u32,
    timeout: Nanos,
}

impl SntpClient {
    pub fn new(server: Server) -> Self {
        Self::of(move || {
            (server.host.as_str(), server.port).to_socket_addrs().into_iter().flatten().collect()
        })
    }

    fn of(look_up: impl FnMut() -> Vec<SocketAddr> + Send + 'static) -> Self {
        Self {
            look_up: Box::new(look_up),
            addresses: Vec::new(),
            replied_from: None,
            held_back: None,
            has_objected: false,
            age: 0,
            requests: 0,
            failures_in_a_row: 0,
            timeout: FIRST_TIMEOUT,
        }
    }

    fn is_asked_fast(&self) -> bool {
        !self.has_objected && self.addresses.iter().all(|address| address.ip().is_loopback())
    }

    fn exchange(&mut self, address: SocketAddr) -> Result<Reading, Failure> {
        let nonce = udp::nonce();
        let outcome =
            udp::exchange(address, &sntp_packet::request(nonce), self.timeout, |packet, before, after| {
                sntp_packet::parse(packet, nonce, before, after)
            });
        self.requests = self.requests.saturating_add(1);
        let timeout = match outcome {
            Ok(reading) => ROUND_TRIPS_PER_TIMEOUT.saturating_mul(reading.after.raw - reading.before.raw),
            Err(_) => 2 * self.timeout,
        };
        self.timeout = timeout.clamp(*TIMEOUTS.start(), *TIMEOUTS.end());
        outcome
    }

    /// Turns to the name's next address, and now and then to its present ones.
    fn note_failure(&mut self, failed: SocketAddr) {
        self.failures_in_a_row = self.failures_in_a_row.wrapping_add(1);
        self.addresses.rotate_left(1);
        let has_tried_all = self.failures_in_a_row as usize >= self.addresses.len();
        if has_tried_all && self.failures_in_a_row.is_multiple_of(FAILURES_PER_LOOKUP) {
            let mut present = (self.look_up)();
            tiny_sort::stable::sort_by_key(&mut present, |&address| address == failed);
            if !present.is_empty() {
                self.addresses = present;
            }
        }
    }

    fn paced(&mut self, response: Option<Response>) -> Turn {
        let pause =
            if self.is_asked_fast() { pace::local(self.age) } else { pace::remote(self.requests, self.age) };
        self.age += pause;
        Turn { response, pause: Some(pause) }
    }
}

impl Client for SntpClient {
    fn ask(&mut self) -> Turn {
        if let Some(reading) = self.held_back.take() {
            return self.paced(Some(Response::Reading(reading)));
        }
        if self.addresses.is_empty() {
            self.addresses = (self.look_up)();
        }
        let failed = |failure, pause| Turn { response: Some(Response::Failed(failure)), pause };
        let Some(&address) = self.addresses.first() else {
            return failed(Failure::UnknownHost, Some(LOOKUP_PAUSE));
        };
        match self.exchange(address) {
            Ok(reading) => {
                // The addresses of one name may be different clocks, whose readings must not be mixed.
                (self.addresses, self.failures_in_a_row) = (vec![address], 0);
                if self.replied_from.replace(address).is_some_and(|earlier| earlier != address) {
                    self.held_back = Some(reading);
                    return Turn { response: Some(Response::Replaced), pause: Some(0) };
                }
                self.paced(Some(Response::Reading(reading)))
            }
            Err(Failure::RateLimited) if self.is_asked_fast() && self.replied_from.is_some() => {
                self.has_objected = true;
                self.paced(None)
            }
            Err(Failure::RateLimited) => failed(Failure::RateLimited, Some(pace::RATE_LIMITED_PAUSE)),
            Err(Failure::Denied) => failed(Failure::Denied, None),
            Err(failure) => {
                self.note_failure(address);
                // An address that cannot be reached is no failure while the name has one that has not been tried.
                let has_untried = (self.requests as usize) < self.addresses.len();
                if has_untried && matches!(failure, Failure::Refused | Failure::System(_)) {
                    return Turn { response: None, pause: Some(0) };
                }
                self.paced(Some(Response::Failed(failure)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;

    use super::*;

    /// A server on loopback that gives the time once for each `true`, a RATE for each `false`, and then nonsense.
    fn server(replies: &'static [bool]) -> SocketAddr {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let address = socket.local_addr().unwrap();
        std::thread::spawn(move || {
            for number in 0.. {
                let mut request = [0; 48];
                let Ok((_, client)) = socket.recv_from(&mut request) else { return };
                let (leap, stratum) =
                    replies.get(number).map_or((0xc0, 16), |&is_time| (0, 2 * u8::from(is_time)));
                let head = [&[0x24 | leap, stratum, 0, -20_i8 as u8][..], &[0; 8], b"RATE"].concat();
                let time = [0xee; 8];
                _ = socket.send_to(&[&head[..], &time, &request[40..], &time, &time].concat(), client);
            }
        });
        address
    }

    /// Load must not make a reply seem lost.
    fn ask(client: &mut SntpClient) -> Turn {
        client.timeout = 60 * SECOND;
        client.ask()
    }

    #[test]
    fn a_server_on_loopback_that_objects_is_asked_at_the_pace_of_a_remote_one() {
        let address = server(&[true, false, true, false]);
        let mut client = SntpClient::of(move || vec![address]);
        let [fast, objection, slow, again] = [(); 4].map(|()| ask(&mut client));
        assert!(
            fast.pause < Some(SECOND) && objection.response.is_none() && objection.pause > Some(2 * SECOND)
        );
        assert!(matches!(slow.response, Some(Response::Reading(_))) && slow.pause > Some(2 * SECOND));
        assert_eq!(again.pause, Some(pace::RATE_LIMITED_PAUSE));
    }

    #[test]
    fn a_name_is_looked_up_again_when_its_server_fails() {
        let (leaving, staying) = (server(&[true]), server(&[true; 2]));
        let mut answers = vec![vec![leaving, staying], vec![leaving]];
        let mut client = SntpClient::of(move || answers.pop().unwrap());
        let letter = |_| match ask(&mut client).response {
            Some(Response::Reading(_)) => 'r',
            Some(Response::Replaced) => '>',
            _ => '-',
        };
        assert_eq!((0..7).map(letter).collect::<String>(), "r--->rr");
    }
}
