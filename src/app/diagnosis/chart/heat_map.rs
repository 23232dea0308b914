//! Every pair of CPUs as a map, in the order of the machine's topology.

use std::ops::Range;

use crate::app::base::chart::axis::{Axis, Scale, span};
use crate::app::base::heat_map::{Band, Boundary, Cell, HeatMap, Place, Reading, length_of};
use crate::app::base::tick_unit::TickUnit;
use crate::app::diagnosis::findings::pair_map::PairMap;
use crate::app::diagnosis::findings::shifts::Shifts;
use crate::app::diagnosis::report::cpus::{self, Location};
use crate::app::run::snapshot::Snapshot;
use crate::counter::bounds::UNBOUNDED;
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::Interval;

/// A line between two groups of CPUs takes a row, so it is drawn only between groups of at least this many.
const LEAST_ROWS_BETWEEN_LINES: usize = 3;
/// The scale of shifts reaches this many times the floor at least, so that noise stays pale.
const LEAST_REACH_IN_FLOORS: f64 = 2.0;

/// One row, and the same column, of the snapshot's map.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub cpu: CpuId,
    index_in_map: usize,
    socket: Option<u32>,
    cache: Option<u32>,
}

/// The snapshot's map, read one way.
pub struct Pairs<'a> {
    shifts: &'a Shifts,
    pub reading: Reading,
    pub entries: Vec<Entry>,
}

impl<'a> Pairs<'a> {
    /// `None` without a pair.
    pub fn of(snapshot: &Snapshot, shifts: &'a Shifts, reading: Reading) -> Option<Self> {
        let per_cell = shifts.map.cpus_per_cell.max(1);
        let locations =
            cpus::locations(snapshot, shifts.per_cpu.iter().step_by(per_cell).map(|shift| shift.cpu));
        let entry = |Location { cpu, socket, cache }| {
            Some(Entry { cpu, index_in_map: shifts.position_of(cpu)? / per_cell, socket, cache })
        };
        let entries: Vec<Entry> = locations.into_iter().filter_map(entry).collect();
        (entries.len() > 1).then_some(Self { shifts, reading, entries })
    }

    /// On a very large machine, an entry stands for this CPU and the next few.
    pub fn cpus_per_entry(&self) -> usize {
        self.shifts.map.cpus_per_cell
    }

    /// The cell that holds a pair.
    pub fn between(&self, from: CpuId, to: CpuId) -> Cell {
        let entry = |cpu| {
            let index = self.shifts.position_of(cpu)? / self.cpus_per_entry();
            self.entries.iter().position(|entry| entry.index_in_map == index)
        };
        entry(from).zip(entry(to)).map_or(Cell::Unknown, |(row, column)| self.at(Place { row, column }))
    }

    pub fn at(&self, place: Place) -> Cell {
        self.in_map(self.entries[place.row].index_in_map, self.entries[place.column].index_in_map)
    }

    #[inline]
    fn in_map(&self, row: usize, column: usize) -> Cell {
        let map = &self.shifts.map;
        match self.reading {
            _ if row == column && map.cpus_per_cell == 1 => Cell::SameCpu,
            Reading::Latency => map.round_trips[row * map.side + column]
                .map_or(Cell::Unknown, |ticks| Cell::Latency(ticks.div_ceil(2).into())),
            Reading::Shift => {
                match (map.bounds[row * map.side + column], map.bounds[column * map.side + row]) {
                    (PairMap::NO_PAIR, _) => Cell::SameCpu,
                    (UNBOUNDED, _) | (_, UNBOUNDED) => Cell::Unknown,
                    (ahead, behind) => Cell::Shift(Interval { low: behind.saturating_neg(), high: ahead }),
                }
            }
        }
    }

    /// Every frame takes this over every pair, so it is a plain loop.
    fn gravest_in(&self, rows: Range<usize>, columns: Range<usize>) -> Place {
        let (mut gravest, mut greatest) =
            (Place { row: rows.start, column: columns.start }, Cell::SameCpu.rank());
        for (row, from) in rows.clone().zip(&self.entries[rows]) {
            for (column, to) in columns.clone().zip(&self.entries[columns.clone()]) {
                let rank = self.in_map(from.index_in_map, to.index_in_map).rank();
                if rank > greatest {
                    (gravest, greatest) = (Place { row, column }, rank);
                }
            }
        }
        gravest
    }

    /// The largest shift, or the longest latency.
    pub fn worst(&self) -> Place {
        self.gravest_in(0..self.entries.len(), 0..self.entries.len())
    }

    /// Cuts some entries into at most `room` bands and lines, as finely as that allows.
    fn bands(&self, shown: Range<usize>, room: usize) -> Vec<Band> {
        let strides = (0..usize::BITS).map(|doublings| 1 << doublings);
        let mut cuts = strides.map(|stride| self.bands_of(shown.clone(), stride, room));
        cuts.find(|bands| length_of(bands) <= room.max(1)).unwrap_or_default()
    }

    fn bands_of(&self, shown: Range<usize>, stride: usize, room: usize) -> Vec<Band> {
        let entries = &self.entries[shown.clone()];
        let groups = |same: fn(&Entry, &Entry) -> bool| entries.chunk_by(same).count();
        let sockets = groups(|a, b| a.socket == b.socket);
        let caches = groups(|a, b| (a.socket, a.cache) == (b.socket, b.cache));
        let has_room_for =
            |groups: usize| groups * LEAST_ROWS_BETWEEN_LINES <= room && groups < entries.len();
        let mut bands: Vec<Band> = Vec::new();
        for (position, entry) in shown.zip(entries) {
            let last = bands.last().map(|band| (band.entries.len(), self.entries[band.entries.start]));
            let line_before = match last {
                Some((_, other)) if other.socket != entry.socket && has_room_for(sockets) => {
                    Some(Boundary::Socket)
                }
                Some((_, other)) if other.cache != entry.cache && has_room_for(caches) => {
                    Some(Boundary::Cache)
                }
                _ => None,
            };
            // A band keeps to one cache where caches are large enough, so that a late one has sharp edges.
            let leaves_cache = |other: Entry| other.cache != entry.cache && caches * stride <= entries.len();
            match bands.last_mut().zip(last) {
                Some((band, (count, other)))
                    if line_before.is_none() && count < stride && !leaves_cache(other) =>
                {
                    band.entries.end += 1
                }
                _ => bands.push(Band { entries: position..position + 1, first_cpu: entry.cpu, line_before }),
            }
        }
        bands
    }

    /// These rows and columns, in at most `room` bands and lines each way.
    pub fn map(&self, rows: Range<usize>, columns: Range<usize>, room: usize, unit: TickUnit) -> HeatMap {
        let (rows, columns) = (self.bands(rows, room), self.bands(columns, room));
        let gravest =
            |row: &Band, column: &Band| self.gravest_in(row.entries.clone(), column.entries.clone());
        let places: Vec<Place> =
            rows.iter().flat_map(|row| columns.iter().map(move |column| gravest(row, column))).collect();
        let cells: Vec<Cell> = places.iter().map(|&place| self.at(place)).collect();
        let sizes = span(cells.iter().filter_map(|cell| Some(unit.value(cell.ticks()?).abs())));
        let (least, most) = sizes.unwrap_or((1.0, 1.0));
        let scale = match self.reading {
            Reading::Shift => {
                let floor = unit.value(self.shifts.floor.unwrap_or(1).max(1));
                let reach = most.max(LEAST_REACH_IN_FLOORS * floor);
                unit.axis("shift", (-reach, reach), floor)
            }
            Reading::Latency => latency_scale(least, most, unit),
        };
        HeatMap { reading: self.reading, unit, scale, rows, columns, cells, places }
    }
}

/// Logarithmic, since threads of a core and sockets differ tenfold. It spans a factor of two at least, so that noise makes no pattern.
fn latency_scale(least: f64, most: f64, unit: TickUnit) -> Axis {
    let high = most.max(1.0);
    let low = least.min(high / 2.0).max(0.1);
    let round = [1.0, 5.0, 2.0, 3.0, 7.0]
        .into_iter()
        .flat_map(|digit| (0..9).map(move |power| digit * 10_f64.powi(power)));
    let axis =
        Axis::new(Scale::Log, (low, high), [high, low].into_iter().chain(round), |value| unit.label(value));
    unit.name_axis(axis, "latency")
}
