//! A figure for every pair of CPUs, as cells and their colours.

use std::ops::Range;

use super::chart::axis::Axis;
use crate::app::base::tick_unit::TickUnit;
use crate::counter::interval::Interval;

/// A proved shift, however small beside the others, has at least this share of the full colour.
const LEAST_STRENGTH_OF_PROOF: f64 = 0.45;

/// And one that may be zero has at most this share, so that the two are never confused.
const MOST_STRENGTH_OF_NOISE: f64 = 0.2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reading {
    /// The column's counter minus the row's.
    #[default]
    Shift,
    /// The same by the estimate, which is finer and proves nothing.
    Estimate,
    /// The least time that a value took from one to the other.
    Latency,
}

impl Reading {
    pub fn title(self) -> &'static str {
        match self {
            Self::Shift => "Shift, column minus row",
            Self::Estimate => "Estimated shift, column minus row",
            Self::Latency => "Latency, one way at best",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Shift => {
                "A cell is the middle of the interval that must hold the shift. CPUs that are off together make a cross."
            }
            Self::Estimate => {
                "It holds if a value takes equally long each way. It proves nothing, and decides no verdict."
            }
            Self::Latency => {
                "Half of the fastest round trip, whatever the shift. It is a best case: a mean is higher."
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    SameCpu,
    Unknown,
    Shift(Interval),
    /// In ticks.
    Estimate {
        shift: f64,
        error: f64,
    },
    Latency(i64),
}

impl Cell {
    /// Of several pairs in one cell, the greatest is shown: a proved shift, then a lack of evidence, then by size.
    #[inline]
    pub fn rank(self) -> (u8, u64) {
        match self {
            Self::SameCpu => (0, 0),
            Self::Unknown => (2, 0),
            Self::Shift(shift) => (if shift.contains(0) { 1 } else { 3 }, shift.middle().unsigned_abs()),
            // Floats above zero are in the order of their bits.
            Self::Estimate { shift, .. } => (1, shift.abs().to_bits()),
            Self::Latency(ticks) => (3, ticks.unsigned_abs()),
        }
    }

    pub fn ticks(self) -> Option<i64> {
        match self {
            Self::Shift(shift) => Some(shift.middle()),
            Self::Latency(ticks) => Some(ticks),
            Self::Estimate { shift, .. } => Some(shift as i64),
            Self::SameCpu | Self::Unknown => None,
        }
    }

    pub fn value(self, unit: TickUnit) -> Option<f64> {
        match self {
            Self::Estimate { shift, .. } => Some(unit.real_value(shift)),
            _ => Some(unit.value(self.ticks()?)),
        }
    }

    /// Whether a terminal without colours marks it. Among thousands of estimates, some lie beyond their errors by chance.
    pub fn stands_out(self) -> bool {
        self.is_proved_shift() || matches!(self, Self::Estimate { shift, error } if shift.abs() > 2.0 * error)
    }

    pub fn is_proved_shift(self) -> bool {
        matches!(self, Self::Shift(shift) if !shift.contains(0))
    }
}

/// A row and a column, counted in the order of the machine's topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub row: usize,
    pub column: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    Cache,
    Socket,
}

/// The entries that share one row, or one column, of a drawn map.
#[derive(Clone, Debug, PartialEq)]
pub struct Band {
    pub entries: Range<usize>,
    /// Its first CPU, or a chiplet such as `c3` that begins with it. Empty within a chiplet.
    pub label: String,
    /// `None` if the machine has only one.
    pub socket: Option<u32>,
    pub line_before: Option<Boundary>,
}

/// The room that they take. A line between sockets takes a row of characters, which is two blocks, and may need a third
/// to begin on one.
pub fn length_of(bands: &[Band]) -> usize {
    bands.len() + 3 * bands.iter().filter(|band| band.line_before == Some(Boundary::Socket)).count()
}

/// Each socket's number, and the places of its bands. Empty if the machine has only one.
pub fn sockets_of(bands: &[Band]) -> Vec<(u32, Range<usize>)> {
    let mut end = 0;
    let socket = |run: &[Band]| {
        end += run.len();
        Some((run[0].socket?, end - run.len()..end))
    };
    bands.chunk_by(|a, b| a.socket == b.socket).filter_map(socket).collect()
}

#[derive(Clone, Debug, PartialEq)]
pub struct HeatMap {
    pub reading: Reading,
    pub unit: TickUnit,
    /// For the colours, and their legend.
    pub scale: Axis,
    pub rows: Vec<Band>,
    pub columns: Vec<Band>,
    /// Row by row, the gravest pair of each cell.
    pub cells: Vec<Cell>,
    /// Where those pairs are.
    pub places: Vec<Place>,
}

impl HeatMap {
    /// Where a cell lies on the scale, from 0 to 1.
    pub fn level(&self, cell: Cell) -> Option<f64> {
        let level = self.scale.place(cell.value(self.unit)?);
        let from_zero = 2.0 * level - 1.0;
        Some(match cell.is_proved_shift() {
            true => from_zero.abs().max(LEAST_STRENGTH_OF_PROOF).copysign(from_zero).midpoint(1.0),
            false if self.reading == Reading::Shift => {
                from_zero.clamp(-MOST_STRENGTH_OF_NOISE, MOST_STRENGTH_OF_NOISE).midpoint(1.0)
            }
            false => level,
        })
    }

    /// What a cell says where it has room for a figure.
    pub fn figure(&self, cell: Cell) -> Option<String> {
        let value = cell.value(self.unit)?;
        Some(match cell {
            Cell::Shift(shift) if shift.contains(0) => self.unit.interval(shift).replace(" ticks", ""),
            Cell::Shift(_) => self.unit.signed_label(value),
            Cell::Estimate { .. } => self.unit.signed_label((10.0 * value).round() / 10.0),
            _ => self.unit.label(value),
        })
    }

    /// Whether black is easier to read than white on the colour of this level.
    pub fn is_light(&self, level: f64) -> bool {
        let [red, green, blue] = self.colour(level).map(f64::from);
        0.3 * red + 0.59 * green + 0.11 * blue > 140.0
    }

    /// Zero shift is a grey that suits a light and a dark background, so that only a fault stands out on either.
    pub fn colour(&self, level: f64) -> [u8; 3] {
        const BEHIND_TO_AHEAD: [[u8; 3]; 5] = [
            [0x55, 0xc8, 0xff],
            [0x2f, 0x74, 0xe0],
            [0x56, 0x60, 0x6b],
            [0xd8, 0x3c, 0x3c],
            [0xff, 0x9a, 0x3c],
        ];
        match self.reading {
            // The ends of that scale are lost on black and on white.
            Reading::Latency => colorous::VIRIDIS.eval_continuous(0.08 + 0.87 * level).as_array(),
            Reading::Shift | Reading::Estimate => {
                let position = level.clamp(0.0, 1.0) * (BEHIND_TO_AHEAD.len() - 1) as f64;
                let [from, to] = [position.floor(), position.ceil()]
                    .map(|stop| BEHIND_TO_AHEAD[stop as usize].map(f64::from));
                [0, 1, 2].map(|part| (from[part] + position.fract() * (to[part] - from[part])) as u8)
            }
        }
    }
}
