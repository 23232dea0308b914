//! Asks this machine's chronyd what it knows of the clock.

use std::net::SocketAddr;

use super::client::{Client, Turn};
use super::{chrony_packet, pace, udp};
use crate::app::true_time::observation::Response;
use crate::counter::units::{MILLISECOND, Nanos};

/// chronyd answers in microseconds. This allows for load, and still ends within a default check.
const TIMEOUT: Nanos = 250 * MILLISECOND;

pub struct ChronyClient(pub SocketAddr);

impl Client for ChronyClient {
    fn ask(&mut self) -> Turn {
        let sequence = udp::nonce() as u32;
        let outcome = udp::exchange(self.0, &chrony_packet::request(sequence), TIMEOUT, |packet, _, _| {
            chrony_packet::parse(packet, sequence)
        });
        Turn {
            response: Some(outcome.map_or_else(Response::Failed, Response::Tracking)),
            pause: Some(pace::CHRONY_PAUSE),
        }
    }
}
