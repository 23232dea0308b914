//! Timers: whether the clock is to blame, each way to sleep with the causes of its lateness, and each CPU.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::findings::{CallLateness, CpuTimers, plain};
use super::wording::time;
use super::{chart, report};
use crate::app::base::chart::Role;
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{columns, empty_panel, lines, panel, plot, rows, wrapped};
use crate::app::base::{show, theme};
use crate::app::tui::state::{State, Subject};
use crate::app::tui::surface::Surface;

/// The frame and the heading.
const ROWS_AROUND_TABLE: u16 = 3;
const CPUS_WIDTH: u16 = 58;
/// The chart needs this much, or it is left out.
const LEAST_CHART_WIDTH: u16 = 36;

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let timers = &state.snapshot.timers;
    if timers.per_cpu.is_empty() {
        return empty_panel(surface, area, "Timers", "No sleep has been timed.");
    }
    let chosen = timers.per_cpu.iter().position(|found| state.selected == Some(Subject::Cpu(found.cpu)));
    let (calls, whose) = match chosen.map(|index| &timers.per_cpu[index]) {
        Some(found) => (&found.calls, format!("CPU {}", found.cpu)),
        None => (&timers.calls, "all CPUs".into()),
    };
    let sentence = wrapped(&report::summary(&state.snapshot), area.width.saturating_sub(2), theme::PLAIN);
    let call_rows = timers.calls.len() as u16 + ROWS_AROUND_TABLE;
    let [top, middle, bottom] =
        rows(area, [Length(sentence.len().max(2) as u16), Length(call_rows), Fill(1)]);
    lines(surface, columns(top, [Length(1), Fill(1)])[1], sentence);
    let title =
        format!("How late a sleep of {} ends on {whose}, and the mean by cause", time(timers.interval));
    by_call(surface, middle, &title, calls);
    if bottom.width < CPUS_WIDTH + LEAST_CHART_WIDTH {
        return by_cpu(surface, bottom, &timers.per_cpu, chosen);
    }
    let [left, right] = columns(bottom, [Length(CPUS_WIDTH), Fill(1)]);
    by_cpu(surface, left, &timers.per_cpu, chosen);
    let lateness = chart::distribution(calls, &whose);
    plot::framed_or_empty(surface, right, lateness, "Lateness", "Too few sleeps have been timed.");
}

fn figure(title: &str) -> Column {
    Column::number(title).at_least(7)
}

fn by_call(surface: &mut Surface, area: Rect, title: &str, calls: &[CallLateness]) {
    let inner = panel(surface, area, title);
    let mut table = Table::new([
        Column::text(""),
        figure("p50"),
        figure("p99").optional(),
        figure("worst"),
        figure("rounding"),
        figure("slack"),
        figure("queue"),
        figure("rest"),
    ]);
    for found in calls {
        let mean = found.mean;
        table.row([
            found.call.title().into(),
            time(found.p50),
            time(found.p99),
            time(found.max),
            time(mean.rounding),
            time(mean.slack),
            time(mean.run_queue),
            time(mean.rest),
        ]);
    }
    table.draw(surface, inner);
}

fn by_cpu(surface: &mut Surface, area: Rect, cpus: &[CpuTimers], chosen: Option<usize>) {
    let inner = panel(surface, area, "nanosleep on each CPU");
    let mut table = Table::new([
        Column::number("CPU"),
        Column::text("device"),
        Column::number("sleeps"),
        figure("p50"),
        figure("worst"),
        figure("queue").optional(),
    ]);
    for found in cpus {
        let (cpu, device) = (found.cpu.to_string(), found.device.clone().unwrap_or_else(|| "-".into()));
        match (found.fault, plain(&found.calls)) {
            (Some(fault), _) => {
                table.styled_row(theme::of_role(Role::Bad), [cpu, device, fault.id().name().into()])
            }
            (None, Some(late)) => table.row([
                cpu,
                device,
                show::count(late.wakeups),
                time(late.p50),
                time(late.max),
                time(late.mean.run_queue),
            ]),
            (None, None) => table.row([cpu, device, "no sleep was timed".into()]),
        }
    }
    let placed = table.choosing(chosen).draw(surface, inner);
    surface.selectable_rows(&placed, &cpus.iter().map(|found| Subject::Cpu(found.cpu)).collect::<Vec<_>>());
}
