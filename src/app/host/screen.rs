//! What the processor, the kernel and the hypervisor claim, with what matters first.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::wording::notes;
use crate::app::base::widgets::{self, fact, hanging, panel, wrapped};
use crate::app::base::{show, theme};
use crate::app::calibration::frequencies::{FrequencyFigure, FrequencySource};
use crate::app::host::report::Host;
use crate::app::run::snapshot::Snapshot;
use crate::app::true_time;
use crate::app::true_time::report::TrueTimeSection;
use crate::app::tui::state::State;

const INDENT: u16 = 22;

pub fn draw(buffer: &mut Buffer, area: Rect, state: &State) -> usize {
    let (snapshot, inner) = (&state.snapshot, panel(buffer, area, "What the machine claims"));
    let host = Host::of(snapshot);
    let sections = [
        (None, notes(snapshot, inner.width)),
        (None, facts(snapshot, &host, inner.width)),
        (Some("Witnesses of true time"), witnesses(snapshot, inner.width)),
        (Some("Frequency"), frequencies(snapshot)),
        (Some("Kernel log"), log(&host, inner.width)),
    ];
    let titled = sections.into_iter().filter(|(_, lines)| !lines.is_empty()).map(|(title, lines)| {
        title.map(|title| Line::styled(title, theme::STRONG)).into_iter().chain(lines).collect::<Vec<_>>()
    });
    widgets::scrolled(buffer, inner, titled.collect::<Vec<_>>().join(&Line::default()), state.scroll)
}

fn notes(snapshot: &Snapshot, width: u16) -> Vec<Line<'static>> {
    let lines = |note: notes::HostNote| {
        let fact = Span::styled(format!("! {}", note.fact), theme::DOUBTFUL);
        let indent = INDENT.max(fact.width() as u16 + 1);
        hanging(fact, indent, note.meaning, width)
    };
    notes::all(snapshot).into_iter().flat_map(lines).collect()
}

fn named(name: String, value: &str, width: u16) -> Vec<Line<'static>> {
    hanging(Span::styled(name, theme::FAINT), INDENT, value, width)
}

fn facts(snapshot: &Snapshot, host: &Host, width: u16) -> Vec<Line<'static>> {
    let coverage = &snapshot.coverage;
    let left_out =
        coverage.omissions().into_iter().map(|(reason, cpus)| format!("; {cpus} {}", reason.phrase()));
    let probed =
        ("CPUs probed".to_owned(), left_out.fold(coverage.tested.to_string(), |text, more| text + &more));
    host.facts().into_iter().chain([probed]).flat_map(|(name, value)| named(name, &value, width)).collect()
}

fn witnesses(snapshot: &Snapshot, width: u16) -> Vec<Line<'static>> {
    match &TrueTimeSection::of(snapshot).witnesses[..] {
        [] => wrapped(true_time::wording::NO_WITNESS, width, theme::FAINT),
        all => all.iter().flat_map(|one| named(one.name.name().into(), &one.sentences(), width)).collect(),
    }
}

fn frequencies(snapshot: &Snapshot) -> Vec<Line<'static>> {
    let line = |FrequencyFigure { source, hz, ppm_above_measured }| {
        let remark = match source {
            FrequencySource::Measured => true_time::wording::whose_frequency(snapshot.is_circular()).into(),
            _ => ppm_above_measured.map(show::signed_rate).unwrap_or_default(),
        };
        fact(&source.to_string(), INDENT.into(), format!("{:>16}  {remark}", show::hertz(hz)))
    };
    snapshot.frequencies().into_iter().map(line).collect()
}

fn log(host: &Host, width: u16) -> Vec<Line<'static>> {
    let Some(log) = &host.kernel_log else {
        return wrapped("Unavailable: it cannot be read, or has no line about clocks.", width, theme::FAINT);
    };
    let (routine, telling): (Vec<_>, Vec<_>) = log.iter().partition(|line| notes::is_routine_log_line(line));
    let mut lines: Vec<_> = telling.into_iter().flat_map(|line| wrapped(line, width, theme::PLAIN)).collect();
    if !routine.is_empty() {
        let count = show::counted(routine.len() as u64, "line");
        let folded =
            format!("And {count} with a clocksource's mask and range, which `clockscope host` lists.");
        lines.extend(wrapped(&folded, width, theme::FAINT));
    }
    lines
}
