//! An interval for each set of like CPUs, and for the selected CPU its shift over time.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::heat_map;
use crate::app::base::chart::{Axis, Role, Scale};
use crate::app::base::heat_map::Reading;
use crate::app::base::widgets::table::{Column, Placed, Table};
use crate::app::base::widgets::{bars, columns, empty_panel, lines, note, panel, plot, rows};
use crate::app::base::{show, theme};
use crate::app::diagnosis::chart::shift;
use crate::app::diagnosis::findings::shifts::Shifts;
use crate::app::diagnosis::report::cpus::{self, CpuStatus, LikeCpus};
use crate::app::timeline;
use crate::app::tui::state::{Action, Selectable, State, Subject};
use crate::app::tui::surface::Surface;
use crate::counter::cpu_set::CpuId;
use crate::counter::methods::ShiftMethod;

/// The frame and the axis.
const ROWS_BESIDE_INTERVALS: u16 = 3;
/// In less room, `chiplet 3 of socket 1` becomes `chiplet 3 s1`.
const WIDTH_FOR_WHOLE_NAMES: u16 = 33;
/// Enough for a row of blocks for each chiplet of a large server.
const MOST_MAP_ROWS: u16 = 13;
/// In fewer rows, the estimate and the edges of the proof run together.
const LEAST_HEIGHT_OVER_TIME: u16 = 8;
const LEAST_RULER_WIDTH: u16 = 9;
const METHODS_HEIGHT: u16 = ShiftMethod::ALL.len() as u16 + 3;
/// From this width on, the heat maps stand beside the intervals.
const WIDTH_FOR_MAPS: u16 = 100;
/// From this width on, both readings of the heat map do.
const WIDTH_FOR_BOTH_MAPS: u16 = 170;

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let Some((shifts, groups)) = rows_by(state, state.method) else {
        let [top, bottom] = rows(area, [Fill(1), Length(METHODS_HEIGHT)]);
        without_pairs(surface, top, state);
        return methods(surface, bottom, state);
    };
    let interval_rows = groups.len() as u16 + ROWS_BESIDE_INTERVALS;
    let maps = match area.width {
        WIDTH_FOR_BOTH_MAPS.. => &[Reading::Shift, Reading::Latency][..],
        WIDTH_FOR_MAPS.. => &[Reading::Shift],
        _ => &[],
    };
    let map_rows = if maps.is_empty() {
        0
    } else {
        (shifts.per_cpu.len() as u16).min(area.height / 2).min(MOST_MAP_ROWS) + 3
    };
    let top_rows = (interval_rows + METHODS_HEIGHT).max(map_rows).min(area.height * 3 / 5);
    let [top, bottom] = rows(area, [Length(top_rows), Fill(1)]);
    let map_width = (2 * top_rows + 16).min(area.width / (2 + maps.len() as u16) + 6);
    let [left, right] = columns(top, [Fill(1), Length(map_width * maps.len() as u16)]);
    for (index, &reading) in (0..).zip(maps) {
        heat_map::draw_small(
            surface,
            Rect { x: right.x + index * map_width, width: map_width, ..right }.intersection(right),
            state,
            reading,
        );
    }
    // Short of room, the methods give up their axis.
    let method_rows = METHODS_HEIGHT - u16::from(top_rows < interval_rows + METHODS_HEIGHT);
    let [upper, lower] = rows(left, [Fill(1), Length(method_rows)]);
    methods(surface, lower, state);

    let cpu = shown_cpu(state, shifts, &groups);
    let chosen = groups.iter().position(|group| group.members.iter().any(|shift| shift.cpu == cpu));
    let placed = intervals(surface, upper, state, shifts, &groups, state.selected.and(chosen));
    for row in &placed.rows {
        let target =
            if Some(row.index) == chosen { cpu } else { groups[row.index].first_besides(shifts.reference) };
        surface.on_click(row.area, Action::Select(Subject::Cpu(target)));
    }
    for (row, group) in groups.iter().enumerate() {
        let members = group.members.iter().filter(|shift| shift.cpu != shifts.reference);
        surface.extent.selectables.extend(members.map(|shift| Selectable {
            subject: Subject::Cpu(shift.cpu),
            column: 0,
            row,
        }));
    }

    let why = format!("CPU {cpu} has not yet been measured for this.");
    let over_time = shift::over_time(&state.snapshot, shifts, cpu, state.time_scale());
    timeline::screen::framed(surface, bottom, state, over_time, "Shift over time", &why);
}

/// `None` if there is nothing to show.
fn rows_by(state: &State, method: ShiftMethod) -> Option<(&Shifts, Vec<LikeCpus>)> {
    let shifts = state.snapshot.shifts_by(method)?;
    let groups = cpus::like_cpus(&state.snapshot, shifts);
    (!groups.is_empty()).then_some((shifts, groups))
}

/// The selected one, or else the first of the worst.
fn shown_cpu(state: &State, shifts: &Shifts, groups: &[LikeCpus]) -> CpuId {
    match state.selected {
        Some(Subject::Cpu(cpu)) if cpu != shifts.reference => cpu,
        _ => groups[0].first_besides(shifts.reference),
    }
}

fn without_pairs(surface: &mut Surface, area: Rect, state: &State) {
    let why = match state.snapshot.coverage.tested.len() {
        1 => {
            "Only one CPU is probed, and a shift needs two. To see some, run `clockscope --simulate late-chiplet`."
        }
        _ => "No probe by this method has come in.",
    };
    empty_panel(surface, area, "Shift", why);
}

/// With room to spare, the worst CPU's shift over time says more than a row or two of intervals.
pub fn draw_small(surface: &mut Surface, area: Rect, state: &State) {
    let Some((shifts, groups)) = rows_by(state, state.snapshot.shifts.method) else {
        return without_pairs(surface, area, state);
    };
    let cpu = shown_cpu(state, shifts, &groups);
    let has_room = area.height >= LEAST_HEIGHT_OVER_TIME;
    let is_asked_for = state.selected == Some(Subject::Cpu(cpu));
    let is_wanted = is_asked_for || (has_room && groups.len() == 1);
    match is_wanted.then(|| shift::over_time(&state.snapshot, shifts, cpu, state.time_scale())).flatten() {
        chart @ Some(_) => timeline::screen::framed(surface, area, state, chart, "", ""),
        None => _ = intervals(surface, area, state, shifts, &groups, None),
    }
}

fn intervals(
    surface: &mut Surface,
    area: Rect,
    state: &State,
    shifts: &Shifts,
    groups: &[LikeCpus],
    chosen: Option<usize>,
) -> Placed {
    let chart = shift::intervals(&state.snapshot, shifts, groups, state.unit());
    let inner = panel(surface, area, &chart.title);
    let mut table = Table::new([
        Column::text(""),
        Column::stretching("", 0),
        Column::number(""),
        Column::number("").optional(),
    ]);
    for (row, group) in chart.rows.iter().zip(groups) {
        let name = if inner.width < WIDTH_FOR_WHOLE_NAMES {
            row.name.replace(" of socket ", " s")
        } else {
            row.name.clone()
        };
        let name = match group.status {
            CpuStatus::Suspect | CpuStatus::AtFault => Line::styled(format!("{name}!"), theme::BAD),
            _ => Line::raw(name),
        };
        table.row([name, Line::default(), row.figure.clone().into(), row.remark.clone().into()]);
    }
    let placed = table.choosing(chosen).with_footer_rows(u16::from(inner.height > 2)).draw(surface, inner);
    for row in placed.rows.iter().filter(|row| row.stretch.width >= LEAST_RULER_WIDTH) {
        let (named, on_ruler) = (&chart.rows[row.index], |value: f64| 2.0 * chart.axis.place(value) - 1.0);
        let bounds = named.range.as_ref().map(|range| (on_ruler(*range.start()), on_ruler(*range.end())));
        let bar = bars::interval(bounds, row.stretch.width.into(), theme::of_role(named.role));
        lines(surface, row.stretch, [Line::from_iter(bar)]);
    }
    if let Some(last) = placed.rows.last().filter(|last| last.stretch.width >= LEAST_RULER_WIDTH) {
        let under = Rect { y: last.stretch.bottom(), width: (last.stretch.width - 1) | 1, ..last.stretch };
        plot::tick_labels(surface, under.intersection(inner), &chart.axis);
    }
    placed
}

fn methods(surface: &mut Surface, area: Rect, state: &State) {
    let inner = panel(surface, area, "How much shift can hide from each method");
    let (unit, floor) = (state.unit(), |method| state.snapshot.shifts_by(method)?.floor);
    let Some(widest) = ShiftMethod::ALL.into_iter().filter_map(floor).max() else {
        return note(surface, inner, "No method has given a bound.");
    };
    let decades = (0..12).map(|power| 10_f64.powi(power));
    let axis = Axis::new(Scale::Log, (1.0, unit.value(widest).max(1e3)), decades, |value| unit.label(value));
    let mut table = Table::new([
        Column::text(""),
        Column::number("").at_least(7),
        Column::stretching("", 10),
        Column::number("").optional(),
    ]);
    let tightest = ShiftMethod::ALL.into_iter().filter_map(floor).min().unwrap_or(widest).max(1);
    for method in ShiftMethod::ALL {
        let Some(ticks) = floor(method) else {
            table.row([Span::raw(method.name()), Span::styled("no bound yet", theme::FAINT)]);
            continue;
        };
        let times = show::number((10.0 * ticks as f64 / tightest as f64).round() / 10.0);
        let against_best = if ticks > tightest { format!("{times} times the best") } else { String::new() };
        table.row([method.name().into(), unit.bound(ticks), String::new(), against_best]);
    }
    let placed = table
        .choosing(ShiftMethod::ALL.iter().position(|&method| method == state.method))
        .draw(surface, inner);
    for row in &placed.rows {
        let method = ShiftMethod::ALL[row.index];
        let bar = floor(method)
            .map(|ticks| bars::solid(axis.place(unit.value(ticks)), row.stretch.width.into(), Role::Data));
        lines(surface, row.stretch, bar.map(Line::from));
        surface.on_click(row.area, Action::ChooseMethod(method));
    }
    if let Some(last) = placed.rows.last() {
        plot::tick_labels(
            surface,
            Rect { y: last.stretch.bottom(), ..last.stretch }.intersection(inner),
            &axis,
        );
    }
}
