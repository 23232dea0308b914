//! The tables of sources that `ntpq -p` and `chronyc sources` print.

use super::patterns::with_unit;
use super::statement::{Statement, Synchronisation, Writer};
use crate::app::kernel_log::evidence::form::{number, scan};

/// More sources than any daemon is given.
pub const MOST_PEERS: usize = 64;

/// One row.
pub struct Peer {
    pub writer: Writer,
    /// `*` for the daemon's choice, `+` for another that it uses, `x` for one that the rest contradict.
    mark: char,
    is_own_clock: bool,
    is_reachable: bool,
    /// How far wall time is ahead of it.
    offset_ns: f64,
    error_ns: f64,
}

impl Peer {
    /// Reads a single-spaced line.
    pub fn parse(line: &str) -> Option<Self> {
        Self::of_chronyc(line).or_else(|| Self::of_ntpq(line))
    }

    /// `^* name 3 6 377 43 -30us[ -45us] +/- 1ms`
    fn of_chronyc(line: &str) -> Option<Self> {
        let row = line.strip_prefix(['^', '=', '#'])?;
        let [before, _, error, ..] = scan(row, "*[*] +/- *")?;
        let mut columns = before.rsplit(' ');
        Some(Self {
            writer: Writer::Chronyc,
            mark: row.chars().next()?,
            is_own_clock: false,
            offset_ns: with_unit(columns.next()?)?,
            is_reachable: number::<u16>(columns.nth(1)?)? > 0,
            error_ns: with_unit(error)?.abs(),
        })
    }

    /// `*name refid 2 u 11 64 377 0.095 206.2 10.5`, in milliseconds. It is read from the end, since people edit
    /// the names out, and a long one gets a line of its own.
    fn of_ntpq(line: &str) -> Option<Self> {
        line.ends_with(|c: char| c.is_ascii_digit()).then_some(())?;
        let mut columns = line.rsplit(' ');
        let mut time = || number::<f64>(columns.next()?).filter(|ms| ms.abs() < 1e15).map(|ms| ms * 1e6);
        let (jitter, offset, delay) = (time()?, time()?, time()?);
        let reach = u8::from_str_radix(columns.next()?, 8).ok()?;
        let (kind, stratum) = (columns.nth(2)?, number::<u8>(columns.next()?)?);
        (kind.len() == 1 && stratum <= 16).then_some(Self {
            writer: Writer::Ntpq,
            mark: line.chars().next()?,
            is_own_clock: ["LOCAL(", ".LOCL.", "127.127.1."].iter().any(|name| line.contains(name))
                && kind == "l",
            is_reachable: reach > 0,
            offset_ns: -offset,
            error_ns: delay.abs() / 2.0 + jitter.abs(),
        })
    }

    /// For a row whose mark stood on the line before, with a long name.
    pub fn with_mark(self, mark: Option<char>) -> Self {
        Self { mark: mark.unwrap_or(self.mark), ..self }
    }
}

/// What a whole table says: whether the daemon has a source, and the offset from it or else from the middle one.
pub fn conclude(peers: &[Peer]) -> impl Iterator<Item = Statement> + use<> {
    let marked = |marks: &str| peers.iter().find(|peer| marks.contains(peer.mark));
    let chosen = marked("*").or_else(|| marked("o+").filter(|peer| peer.is_reachable));
    let state = match chosen {
        Some(peer) if peer.is_own_clock => Synchronisation::FreeRunning,
        Some(_) => Synchronisation::Synchronised,
        None if peers.iter().filter(|peer| peer.mark == 'x').count() > 1 => Synchronisation::SourcesDisagree,
        None => Synchronisation::Unsynchronised,
    };
    let mut answering: Vec<_> = peers.iter().filter(|peer| peer.is_reachable && !peer.is_own_clock).collect();
    tiny_sort::stable::sort_by(&mut answering, |a, b| a.offset_ns.total_cmp(&b.offset_ns));
    let witness = match state {
        Synchronisation::Synchronised => chosen,
        Synchronisation::SourcesDisagree => None,
        _ => answering.get(answering.len() / 2).copied(),
    };
    let offset = witness.map(|peer| Statement::Offset { nanos: peer.offset_ns, error_ns: peer.error_ns });
    offset.into_iter().chain([Statement::Source(state)])
}
