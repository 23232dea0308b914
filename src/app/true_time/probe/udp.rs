//! One request and its reply over UDP.

use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use super::client::local_time;
use crate::app::true_time::observation::{Failure, LocalTime};
use crate::counter::units::{self, Nanos};

/// Longer than any reply that is asked for. What lies beyond it is cut off.
const LONGEST_REPLY: usize = 512;
/// Ends an exchange even if junk keeps coming while the clocks stand still.
const MOST_DATAGRAMS: u32 = 16;

/// A number that nobody who cannot see the request could guess.
pub fn nonce() -> u64 {
    RandomState::new().hash_one(())
}

/// Sends `request`, and gives `parse` each datagram with the times before and after, until one is not malformed.
/// Each exchange has a socket of its own, so late and repeated replies to earlier ones do not arrive.
pub fn exchange<T>(
    server: SocketAddr,
    request: &[u8],
    timeout: Nanos,
    parse: impl Fn(&[u8], LocalTime, LocalTime) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let any: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(server)?;
    socket.set_read_timeout(Some(units::duration(timeout)))?;
    let mut reply = [0; LONGEST_REPLY];
    let mut failure = Failure::Silent;
    let before = local_time();
    socket.send(request)?;
    for _ in 0..MOST_DATAGRAMS {
        let received = socket.recv(&mut reply);
        let after = local_time();
        match received {
            Ok(length) => match parse(&reply[..length], before, after) {
                Err(Failure::Malformed) => failure = Failure::Malformed,
                outcome => return outcome,
            },
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(failure),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
        match timeout - (after.raw - before.raw) {
            ..=0 => return Err(failure),
            left => socket.set_read_timeout(Some(units::duration(left.min(timeout))))?,
        }
    }
    Err(failure)
}
