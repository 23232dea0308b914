//! Every pair of CPUs as a map, in the order of the machine's topology.

use std::ops::Range;

use crate::app::base::chart::axis::{Axis, Scale, span};
use crate::app::base::heat_map::{Band, Boundary, Cell, HeatMap, Place, Reading, length_of};
use crate::app::base::tick_unit::TickUnit;
use crate::app::diagnosis::findings::pair_map::PairMap;
use crate::app::diagnosis::findings::shifts::Shifts;
use crate::app::diagnosis::report::cpus::{self, Location};
use crate::app::estimate::figures::{Estimate, Estimates};
use crate::app::run::snapshot::Snapshot;
use crate::counter::bounds::UNBOUNDED;
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::Interval;
use crate::counter::statistics;

/// A line between two sockets takes room, so it is drawn only if each has at least this much.
const LEAST_ROWS_BETWEEN_LINES: usize = 6;
/// With more CPUs in view, the labels name chiplets, if there are any.
const MOST_CPUS_NAMED: usize = 32;
/// The scale of shifts reaches this many times the floor at least, so that noise stays pale.
const LEAST_REACH_IN_FLOORS: f64 = 2.0;
/// The same for estimates.
const LEAST_REACH_IN_ERRORS: f64 = 8.0;

/// One row, and the same column, of the snapshot's map.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub cpu: CpuId,
    index_in_map: usize,
    socket: Option<u32>,
    cache: Option<u32>,
    estimate: Option<Estimate>,
}

/// The snapshot's map, read one way.
pub struct Pairs<'a> {
    shifts: &'a Shifts,
    estimates: &'a Estimates,
    has_sockets: bool,
    pub reading: Reading,
    pub entries: Vec<Entry>,
}

impl<'a> Pairs<'a> {
    /// `None` without a pair.
    pub fn of(snapshot: &'a Snapshot, shifts: &'a Shifts, reading: Reading) -> Option<Self> {
        let per_cell = shifts.map.cpus_per_cell.max(1);
        let locations =
            cpus::locations(snapshot, shifts.per_cpu.iter().step_by(per_cell).map(|shift| shift.cpu));
        let entry = |Location { cpu, socket, cache }| {
            let estimate = snapshot.estimates.position(cpu);
            Some(Entry { cpu, index_in_map: shifts.position_of(cpu)? / per_cell, socket, cache, estimate })
        };
        let entries: Vec<Entry> = locations.into_iter().filter_map(entry).collect();
        let has_sockets = entries.first()?.socket != entries.last()?.socket;
        (entries.len() > 1).then_some(Self {
            shifts,
            estimates: &snapshot.estimates,
            has_sockets,
            reading,
            entries,
        })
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
        self.cell(&self.entries[place.row], &self.entries[place.column])
    }

    #[inline]
    fn cell(&self, from: &Entry, to: &Entry) -> Cell {
        let (map, row, column) = (&self.shifts.map, from.index_in_map, to.index_in_map);
        match self.reading {
            _ if row == column && map.cpus_per_cell == 1 => Cell::SameCpu,
            Reading::Estimate => from.estimate.zip(to.estimate).map_or(Cell::Unknown, |(from, to)| {
                let Estimate { shift, error } = self.estimates.difference(from, to);
                Cell::Estimate { shift, error }
            }),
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
                let rank = self.cell(from, to).rank();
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
        let (entries, first) = (&self.entries[shown.clone()], shown.start);
        let groups = |same: fn(&Entry, &Entry) -> bool| entries.chunk_by(same).count();
        let sockets = groups(|a, b| a.socket == b.socket);
        let caches = groups(|a, b| (a.socket, a.cache) == (b.socket, b.cache));
        let has_room_for_sockets = sockets * LEAST_ROWS_BETWEEN_LINES <= room && sockets < entries.len();
        // A band keeps to one cache where caches are large enough, so that a late one has sharp edges.
        let keeps_to_caches = caches * stride <= entries.len() && caches < entries.len();
        let names_caches = caches > sockets && caches < entries.len() && entries.len() > MOST_CPUS_NAMED;
        let mut bands: Vec<Band> = Vec::new();
        for (position, entry) in shown.zip(entries) {
            let before = bands.last().map(|band| self.entries[band.entries.start]);
            let is_new_cache =
                before.is_none_or(|other| (other.socket, other.cache) != (entry.socket, entry.cache));
            let line_before = match before {
                Some(other) if other.socket != entry.socket && has_room_for_sockets => Some(Boundary::Socket),
                Some(_) if is_new_cache && keeps_to_caches => Some(Boundary::Cache),
                _ => None,
            };
            if let Some(band) =
                bands.last_mut().filter(|band| line_before.is_none() && band.entries.len() < stride)
            {
                band.entries.end += 1;
                continue;
            }
            let label = entry.cpu.to_string();
            let socket = if self.has_sockets { entry.socket } else { None };
            bands.push(Band { entries: position..position + 1, label, socket, line_before });
        }
        if names_caches {
            bands.iter_mut().for_each(|band| band.label = self.caches_that_begin_in(&band.entries, first));
        }
        bands
    }

    /// `c3` or `c0-3`. Empty for entries that only go on with the chiplet before them, unless they are the `first` in view.
    fn caches_that_begin_in(&self, entries: &Range<usize>, first: usize) -> String {
        let cache = |index: usize| self.entries[index].cache.unwrap_or(0);
        match (cache(entries.start), cache(entries.end - 1)) {
            (from, to) if from != to => format!("c{from}-{to}"),
            (from, _) if entries.start == first || cache(entries.start - 1) != from => format!("c{from}"),
            _ => String::new(),
        }
    }

    /// These rows and columns, in at most so many bands and lines down and across.
    pub fn map(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        [down, across]: [usize; 2],
        unit: TickUnit,
    ) -> HeatMap {
        let (rows, columns) = (self.bands(rows, down), self.bands(columns, across));
        let gravest =
            |row: &Band, column: &Band| self.gravest_in(row.entries.clone(), column.entries.clone());
        let places: Vec<Place> =
            rows.iter().flat_map(|row| columns.iter().map(move |column| gravest(row, column))).collect();
        let cells: Vec<Cell> = places.iter().map(|&place| self.at(place)).collect();
        let sizes = span(cells.iter().filter_map(|cell| Some(cell.value(unit)?.abs())));
        let (least, most) = sizes.unwrap_or((1.0, 1.0));
        let scale = match self.reading {
            Reading::Shift => {
                let floor = unit.value(self.shifts.floor.unwrap_or(1).max(1));
                let reach = most.max(LEAST_REACH_IN_FLOORS * floor);
                unit.axis("shift", (-reach, reach), floor)
            }
            Reading::Estimate => {
                let error =
                    |cell: &Cell| if let Cell::Estimate { error, .. } = cell { Some(*error) } else { None };
                let error =
                    unit.real_value(statistics::median(cells.iter().filter_map(error)).unwrap_or(1.0));
                let reach = most.max(LEAST_REACH_IN_ERRORS * error);
                unit.axis("estimated shift", (-reach, reach), error)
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
