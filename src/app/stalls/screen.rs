//! Stalls: a strip for each CPU over time, the distribution of their lengths, and their causes.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::chart;
use super::findings::{Cause, CpuStalls};
use super::observation::LONG_STALL;
use super::wording::{event, percent};
use crate::app::base::chart::{Axis, Role};
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{bars, columns, empty_panel, lines, panel, plot, rows};
use crate::app::base::{show, theme};
use crate::app::run::snapshot::Snapshot;
use crate::app::timeline::window::Window;
use crate::app::tui::state::{State, Subject};
use crate::app::tui::surface::Surface;
use crate::counter::units::Nanos;

/// A strip's cell shows the longest stall of its time. Each of these stands for half a power of ten, from 1 µs on.
const HEIGHTS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LOWEST_NS: f64 = 1e3;
/// The frame, the heading and the axis.
const ROWS_BESIDE_CPUS: u16 = 4;
const CAUSES_WIDTH: u16 = 38;

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let stalls = &state.snapshot.stalls;
    if stalls.per_cpu.is_empty() {
        let words = match &stalls.long.longest {
            Some(longest) => format!("No CPU has been watched for stalls, but {}.", event(longest)),
            None => "No CPU has been watched for stalls yet.".into(),
        };
        return empty_panel(surface, area, "Stalls", &words);
    }
    let strip_rows = (stalls.per_cpu.len() as u16 + ROWS_BESIDE_CPUS).min(area.height / 2);
    let [summary, top, bottom] = rows(area, [Length(2), Length(strip_rows), Fill(1)]);
    lines(surface, summary, coverage(state));
    let chosen = stalls.per_cpu.iter().position(|found| state.selected == Some(Subject::Cpu(found.cpu)));
    strips(surface, top, &state.snapshot, state.time_scale().window, chosen);

    let (shown, whose) = match chosen {
        Some(index) => (&stalls.per_cpu[index..=index], format!("CPU {}", stalls.per_cpu[index].cpu)),
        None => (&stalls.per_cpu[..], "all CPUs".into()),
    };
    let [left, right] = columns(bottom, [Fill(1), Length(CAUSES_WIDTH.max(area.width / 3))]);
    let lengths = chart::distribution(shown, &whose);
    plot::framed_or_empty(surface, left, lengths, "Lengths", "No gap above the threshold has been seen.");
    causes(surface, right, shown, &whose);
}

fn coverage(state: &State) -> [Line<'static>; 2] {
    let stalls = &state.snapshot.stalls;
    let probed = percent(stalls.per_cpu.iter().map(|cpu| cpu.share_watched).fold(1.0, f64::min));
    let pace = match state.watches_without_pause {
        _ if state.snapshot.provenance.replayed => "as recorded",
        true => "now without pause",
        false => "in samples; w watches without pause",
    };
    let quietest = (!stalls.quietest.is_empty() && stalls.quietest.len() < stalls.per_cpu.len())
        .then(|| format!("Quietest: {}. ", stalls.quietest.phrase()));
    let longest = stalls.long.longest.as_ref().map(|longest| format!("At worst, {}.", event(longest)));
    [
        Line::styled(format!(" The stall probe ran for {probed} of the run, {pace}."), theme::FAINT),
        Line::from(format!(" {}{}", quietest.unwrap_or_default(), longest.unwrap_or_default())),
    ]
}

fn strips(surface: &mut Surface, area: Rect, snapshot: &Snapshot, window: Window, chosen: Option<usize>) {
    let per_cpu = &snapshot.stalls.per_cpu;
    let inner = panel(surface, area, "Longest stall over time: · none seen, ▁ 1 µs to █ 3 ms or more");
    let mut table = Table::new([
        Column::number("CPU"),
        Column::stretching("", 20),
        Column::number("stalls").at_least(6),
        Column::number("p99").at_least(7).optional(),
        Column::number("longest").at_least(7),
        Column::number("lost").at_least(7),
    ]);
    for found in per_cpu {
        let time = |nanos: Option<Nanos>| {
            nanos.filter(|&nanos| nanos > 0).map_or("-".into(), |nanos| show::time(nanos as f64))
        };
        let count = show::count(found.sizes.count());
        table.row([
            found.cpu.to_string(),
            String::new(),
            count,
            time(found.p99),
            time(Some(found.longest)),
            percent(found.share_lost()),
        ]);
    }
    let placed = table.choosing(chosen).with_footer_rows(1).draw(surface, inner);
    let axis = window.axis();
    for row in &placed.rows {
        surface.on_time(row.stretch, window);
        lines(surface, row.stretch, [strip(snapshot, &per_cpu[row.index], &axis, row.stretch.width.into())]);
    }
    if let Some(last) = placed.rows.last() {
        plot::tick_labels(surface, Rect { y: last.stretch.bottom(), ..last.stretch }, &axis);
    }
    surface
        .selectable_rows(&placed, &per_cpu.iter().map(|found| Subject::Cpu(found.cpu)).collect::<Vec<_>>());
}

/// A cell stays blank where the CPU was not watched.
fn strip(snapshot: &Snapshot, found: &CpuStalls, axis: &Axis, width: usize) -> Line<'static> {
    let mut cells: Vec<Option<Nanos>> = vec![None; width];
    let mut mark = |from: Nanos, length: Nanos, longest: Nanos| {
        if (from.saturating_add(length) as f64) < axis.low || from as f64 > axis.high {
            return;
        }
        let cell = |at: Nanos| axis.place(at.min(snapshot.now) as f64).clamp(0.0, 1.0) * width as f64;
        let (first, end) = (cell(from) as usize, cell(from.saturating_add(length)) as usize);
        cells
            .iter_mut()
            .take(end.max(first + 1))
            .skip(first)
            .for_each(|cell| *cell = (*cell).max(Some(longest)));
    };
    found.history.filled.iter().for_each(|(at, longest)| mark(*at, found.history.length, longest.0));
    let own = snapshot
        .timeline
        .long_stalls()
        .filter(|stall| stall.cpus.is_empty() || stall.cpus.contains(found.cpu));
    own.for_each(|stall| mark(stall.at, stall.length, stall.length));
    let sign = |longest: Option<Nanos>| match longest {
        None => Span::raw(" "),
        Some(0) => Span::styled("·", theme::FAINT),
        Some(longest) => {
            let height =
                HEIGHTS[((2.0 * (longest as f64 / LOWEST_NS).log10()) as usize).min(HEIGHTS.len() - 1)];
            Span::styled(
                height.to_string(),
                theme::of_role(if longest > LONG_STALL { Role::Doubtful } else { Role::Data }),
            )
        }
    };
    cells.into_iter().map(sign).collect()
}

fn causes(surface: &mut Surface, area: Rect, cpus: &[CpuStalls], whose: &str) {
    let inner = panel(surface, area, &format!("Time lost on {whose}"));
    let [top, bottom] = rows(inner, [Length(Cause::ALL.len() as u16 + 1), Fill(1)]);
    let lost = Cause::ALL
        .map(|cause| cpus.iter().filter_map(|cpu| cpu.lost.by(cause)).reduce(Nanos::saturating_add));
    let mut table = Table::new([Column::text(""), Column::number("").at_least(7), Column::stretching("", 0)]);
    for (cause, nanos) in Cause::ALL.into_iter().zip(lost) {
        table.row([
            cause.title().into(),
            nanos.map_or("unknown".into(), |nanos| show::time(nanos as f64)),
            String::new(),
        ]);
    }
    let most = lost.into_iter().flatten().max().unwrap_or(0).max(1);
    for row in &table.draw(surface, top).rows {
        let share = lost[row.index].unwrap_or(0) as f64 / most as f64;
        let bar = bars::solid(share, row.stretch.width.into(), Role::Data);
        lines(surface, row.stretch, [Line::from(bar)]);
    }
    let Some(noisiest) =
        cpus.iter().max_by_key(|cpu| cpu.lost.total()).filter(|cpu| !cpu.interrupts.is_empty())
    else {
        return;
    };
    let heading = Line::styled(format!("Interrupts on CPU {}", noisiest.cpu), theme::FAINT);
    let sources = noisiest
        .interrupts
        .iter()
        .map(|found| Line::from(format!("{:>7} {}", show::count(found.count), found.source)));
    lines(surface, bottom, [heading].into_iter().chain(sources).collect::<Vec<_>>());
}
