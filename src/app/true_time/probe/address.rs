//! Servers as users name them: `HOST[:PORT]`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::input::parse::ValueError;

const NTP_PORT: u16 = 123;
const CHRONY_PORT: u16 = 323;
/// The limit of the DNS.
const LONGEST_NAME: usize = 253;

pub const USUAL_CHRONY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), CHRONY_PORT);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Server {
    /// A name in lower case, or an IP address without brackets.
    pub host: String,
    pub port: u16,
}

impl Server {
    /// As it would be typed after `--ntp`.
    pub fn label(&self) -> String {
        match self.port {
            NTP_PORT => self.host.clone(),
            port if self.host.contains(':') => format!("[{}]:{port}", self.host),
            port => format!("{}:{port}", self.host),
        }
    }
}

pub fn ntp_server(text: &str) -> Result<Server, ValueError> {
    server(text, NTP_PORT)
}

/// Only loopback will do. Another machine's chronyd would describe another machine's clock.
pub fn chrony_address(text: &str) -> Result<SocketAddr, ValueError> {
    let Server { host, port } = server(text, CHRONY_PORT)?;
    let ip = if host == "localhost" { Some(USUAL_CHRONY.ip()) } else { host.parse().ok() };
    ip.filter(IpAddr::is_loopback).map(|ip| SocketAddr::new(ip, port)).ok_or_else(|| {
        ValueError::new(
            text,
            "is not a loopback address: chronyd knows only its own machine's clock; use --ntp for a server",
        )
    })
}

fn server(text: &str, usual_port: u16) -> Result<Server, ValueError> {
    let is_ipv6 = |host: &str| host.parse::<Ipv6Addr>().is_ok();
    let trimmed = text.trim();
    let (host, port) = match trimmed.rsplit_once(':') {
        Some((host, port)) if !is_ipv6(trimmed) && !trimmed.ends_with(']') => (host, Some(port)),
        _ => (trimmed, None),
    };
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let is_name = (1..=LONGEST_NAME).contains(&host.len())
        && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    if !is_name && !is_ipv6(host) {
        return Err(ValueError::new(
            text,
            "is not a server such as ntp.example.org, 192.0.2.1:123 or [::1]:123",
        ));
    }
    let port = port.map_or(Some(usual_port), |port| port.parse().ok().filter(|&port| port != 0));
    let port = port.ok_or_else(|| ValueError::new(text, "needs a port from 1 to 65535 after its colon"))?;
    Ok(Server { host: host.to_ascii_lowercase(), port })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_are_named_in_every_usual_way() {
        for (text, label) in [
            (" NTP.example.org ", "ntp.example.org"),
            ("192.0.2.1:123", "192.0.2.1"),
            ("localhost:1230", "localhost:1230"),
            ("::1", "::1"),
            ("[::1]", "::1"),
            ("[2001:db8::1]:1230", "[2001:db8::1]:1230"),
        ] {
            assert_eq!(ntp_server(text).unwrap().label(), label);
        }
        for text in ["", ":123", "a:", "a:0", "a:65536", "ntp://a", "a b", "[::1", "a\x1b[m"] {
            assert!(ntp_server(text).is_err(), "{text}");
        }
    }

    #[test]
    fn chronyd_is_only_ever_on_loopback() {
        assert_eq!(chrony_address("localhost").unwrap(), USUAL_CHRONY);
        assert_eq!(chrony_address("[::1]:9").unwrap().port(), 9);
        assert!(chrony_address("192.0.2.1:323").is_err() && chrony_address("example.org").is_err());
    }
}
