//! Every CPU as a cell, by socket and cache, coloured by how it stands.

use std::collections::BTreeMap;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::app::base::theme;
use crate::app::base::widgets::{footnote, panel};
use crate::app::diagnosis::report::cpus::{self, CpuStatus, Location};
use crate::app::diagnosis::report::why;
use crate::app::tui::state::{Action, Selectable, State, Subject};
use crate::app::tui::surface::Surface;
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::Interval;

const TILE_WIDTH: u16 = 18;
/// Among more numbers than this, the one that matters is hard to find.
const MOST_CPUS_NUMBERED: usize = 96;
/// From this width on, a socket is named in full, and a chiplet's number has space around it.
const WIDTH_FOR_SOCKET_NAMES: u16 = 100;

/// How much a cell says.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    /// The CPU's number and its bound.
    Tile,
    Number,
    /// A symbol and a space.
    Spaced,
    /// One symbol for the worst of so many CPUs.
    Symbol {
        cpus: usize,
    },
}

struct Cell {
    /// Relative to the grid's corner.
    area: Rect,
    cpus: Vec<CpuId>,
}

pub struct Grid {
    statuses: BTreeMap<CpuId, CpuStatus>,
    detail: Detail,
    cells: Vec<Cell>,
    /// Of sockets and caches, relative to the grid's corner.
    labels: Vec<(Rect, String)>,
    title: &'static str,
}

impl Grid {
    /// With as much detail as fits in a panel of this width and at most this height.
    pub fn fitting(state: &State, width: u16, most_height: u16) -> Self {
        let statuses = cpus::statuses(&state.snapshot);
        let locations = cpus::locations(&state.snapshot, statuses.keys().copied());
        let symbols =
            (0..=locations.len().max(1).ilog2()).map(|doublings| Detail::Symbol { cpus: 1 << doublings });
        let mut grid =
            Self { statuses, detail: Detail::Tile, cells: Vec::new(), labels: Vec::new(), title: "CPUs" };
        let has_caches = locations
            .windows(2)
            .any(|pair| pair[0].socket == pair[1].socket && pair[0].cache != pair[1].cache);
        let plans = [Detail::Tile, Detail::Number]
            .into_iter()
            .filter(|_| locations.len() <= MOST_CPUS_NUMBERED)
            .chain([Detail::Spaced])
            .chain(symbols);
        // Before several CPUs must share a cell, the caches' numbers go.
        for (detail, by_cache) in plans.flat_map(|detail| {
            [(detail, has_caches), (detail, has_caches && !matches!(detail, Detail::Symbol { .. }))]
        }) {
            grid.arrange(&locations, detail, by_cache, width.saturating_sub(4));
            if grid.height() <= most_height {
                break;
            }
        }
        grid
    }

    fn arrange(&mut self, locations: &[Location], detail: Detail, by_cache: bool, width: u16) {
        let digits = |number: Option<u32>| number.map_or(0, |number| number.to_string().len() as u16);
        let (cell_width, per_cell) = match detail {
            Detail::Tile => (TILE_WIDTH, 1),
            Detail::Number => (digits(locations.iter().map(|location| location.cpu).max()) + 2, 1),
            Detail::Spaced => (2, 1),
            Detail::Symbol { cpus } => (1, cpus),
        };
        let has_sockets = locations.windows(2).any(|pair| pair[0].socket != pair[1].socket);
        let is_roomy = width >= WIDTH_FOR_SOCKET_NAMES;
        let prefix = if is_roomy { "socket " } else { "s" };
        let left = if has_sockets {
            prefix.len() as u16 + digits(locations.iter().filter_map(|location| location.socket).max()) + 1
        } else {
            0
        };
        let cache_label_width = if by_cache {
            digits(locations.iter().filter_map(|location| location.cache).max()) + 2 * u16::from(is_roomy)
        } else {
            0
        };
        (self.detail, self.cells, self.labels) = (detail, Vec::new(), Vec::new());
        self.title = match (has_sockets, by_cache) {
            (true, true) => "CPUs, by socket and chiplet",
            (true, false) => "CPUs, by socket",
            (false, true) => "CPUs, by chiplet",
            (false, false) => "CPUs",
        };

        let mut y = 0;
        for socket in locations.chunk_by(|a, b| a.socket == b.socket) {
            let mut x = left;
            self.labels.extend(
                socket[0]
                    .socket
                    .filter(|_| has_sockets)
                    .map(|id| (Rect::new(0, y, left, 1), format!("{prefix}{id}"))),
            );
            for group in socket.chunk_by(|a, b| !by_cache || a.cache == b.cache) {
                let needed =
                    usize::from(cache_label_width) + group.len().div_ceil(per_cell) * usize::from(cell_width);
                if x > left && usize::from(x) + needed > width.into() {
                    (x, y) = (left, y + 1);
                }
                let label = group[0]
                    .cache
                    .filter(|_| by_cache)
                    .map(|id| format!("{id:>0$}", usize::from(cache_label_width - u16::from(is_roomy))));
                self.labels.extend(label.map(|text| (Rect::new(x, y, cache_label_width, 1), text)));
                x += cache_label_width;
                for sharing in group.chunks(per_cell) {
                    if x + cell_width > width {
                        (x, y) = (left + cache_label_width, y + 1);
                    }
                    self.cells.push(Cell {
                        area: Rect::new(x, y, cell_width, 1),
                        cpus: sharing.iter().map(|location| location.cpu).collect(),
                    });
                    x += cell_width;
                }
            }
            y += 1;
        }
    }

    /// With its frame.
    pub fn height(&self) -> u16 {
        self.cells.last().map_or(1, |cell| cell.area.bottom()) + 2
    }

    fn text(&self, state: &State, cpu: CpuId, interval: Option<Interval>, width: u16) -> String {
        let status = self.statuses[&cpu];
        let bound = match interval {
            _ if status != CpuStatus::Sound => status.name().into(),
            Some(interval) if cpu != state.snapshot.shifts.reference => state.unit().interval(interval),
            _ => "reference".into(),
        };
        match self.detail {
            Detail::Tile => format!("{} {cpu} {bound}", symbol(status)),
            Detail::Number => format!("{}{cpu:<1$}", symbol(status), usize::from(width - 2)),
            Detail::Spaced | Detail::Symbol { .. } => symbol(status).into(),
        }
    }

    pub fn draw(&self, surface: &mut Surface, area: Rect, state: &State) {
        let title = match self.detail {
            Detail::Symbol { cpus: count @ 2.. } => format!("{}, {count} to a cell", self.title),
            _ => self.title.into(),
        };
        let inner = panel(surface, area, &title);
        let placed =
            |area: Rect| Rect { x: area.x + inner.x, y: area.y + inner.y, ..area }.intersection(inner);
        self.labels
            .iter()
            .for_each(|(area, text)| Span::styled(text, theme::FAINT).render(placed(*area), surface));

        let shifts = &state.snapshot.shifts;
        let first_row = surface.extent.selectables.last().map_or(0, |last| last.row + 1);
        for cell in &self.cells {
            let Some(&cpu) = cell.cpus.iter().rev().max_by_key(|cpu| self.statuses[cpu]) else { continue };
            let (status, interval) =
                (self.statuses[&cpu], shifts.of_cpu(cpu).and_then(|shift| shift.interval));
            let style = match status {
                _ if cell.cpus.iter().any(|&cpu| state.selected == Some(Subject::Cpu(cpu))) => {
                    theme::badge(theme::KEY)
                }
                CpuStatus::Suspect | CpuStatus::AtFault => theme::badge(theme::BAD),
                _ => theme::of_role(status.role()),
            };
            Span::styled(self.text(state, cpu, interval, cell.area.width), style)
                .render(placed(cell.area), surface);
            surface.on_click(placed(cell.area), Action::Select(Subject::Cpu(cpu)));
            let selectable = |&cpu| Selectable {
                subject: Subject::Cpu(cpu),
                column: cell.area.x,
                row: first_row + usize::from(cell.area.y),
            };
            surface.extent.selectables.extend(cell.cpus.iter().map(selectable));
        }
        footnote(surface, inner, self.caption(state));
    }

    /// The selected CPU's name, or else how many stand each way.
    fn caption(&self, state: &State) -> Line<'static> {
        if let Some(Subject::Cpu(cpu)) = state.selected {
            let status = self.statuses.get(&cpu).copied().unwrap_or(CpuStatus::NotProbed);
            return Span::styled(
                format!(" {}: {} ", why::cpu_with_place(&state.snapshot, cpu), status.name()),
                theme::KEY,
            )
            .into();
        }
        let count = |status: CpuStatus| {
            let count = self.statuses.values().filter(|&&other| other == status).count();
            (count > 0).then(|| {
                Span::styled(
                    format!(" {} {count} {} ", symbol(status), status.name()),
                    theme::of_role(status.role()),
                )
            })
        };
        [CpuStatus::AtFault, CpuStatus::Suspect, CpuStatus::InDoubt, CpuStatus::Sound, CpuStatus::NotProbed]
            .into_iter()
            .filter_map(count)
            .collect()
    }
}

fn symbol(status: CpuStatus) -> char {
    match status {
        CpuStatus::NotProbed => '·',
        CpuStatus::Sound => '■',
        CpuStatus::InDoubt => '?',
        CpuStatus::Suspect => '!',
        CpuStatus::AtFault => '×',
    }
}
