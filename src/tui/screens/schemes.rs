//! All conversion schemes side by side on one frequency.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::conversion::{against_interval, calibration_ppb, converter_or_refusal};
use crate::analysis::conversion::{Converter, Scheme};
use crate::tui::state::State;
use crate::tui::theme;
use crate::tui::widgets::{lines, panel, rows};
use crate::units::{DAY, show};

pub fn draw(buffer: &mut Buffer, area: Rect, state: &State) {
    let Some(chosen) = converter_or_refusal(buffer, area, state) else { return };
    let converter = |scheme| {
        if scheme == chosen.scheme {
            Ok(chosen)
        } else {
            Converter::new(scheme, chosen.hz, chosen.modulus, None)
        }
    };
    let [table, plot] = rows(area, [Length(Scheme::ALL.len() as u16 + 3), Fill(1)]);
    let inner = panel(
        buffer,
        table,
        &format!(
            "Every scheme at {}, modulus {}",
            show::hertz(chosen.hz as f64),
            show::time(chosen.modulus as f64)
        ),
    );
    let row = |cells: [&str; 6]| {
        format!(
            "{:7} {:>12} {:>12} {:>12} {:>10}  {:16}",
            cells[0], cells[1], cells[2], cells[3], cells[4], cells[5]
        )
    };
    let line = |scheme: Scheme| match converter(scheme) {
        Ok(found) => {
            let cost = state
                .workbench
                .costs
                .iter()
                .find(|cost| cost.0 == scheme)
                .map_or("-".into(), |cost| show::time(cost.1));
            let leader = calibration_ppb(state, found.hz)
                .map_or("-", |ppb| if found.error_ppb().abs() > ppb { "rounding" } else { "calibration" });
            let (error, day) = (
                show::number(found.error_ppb()),
                found.error_after(DAY).map_or("overflows".into(), show::time),
            );
            Line::from(ratatui::text::Span::styled(
                row([scheme.name(), &error, &day, &show::time(found.range()), &cost, leader]),
                if scheme == chosen.scheme { theme::CHOSEN } else { theme::PLAIN },
            ))
        }
        Err(error) => Line::styled(format!("{:7} {error}", scheme.name()), theme::FAINT),
    };
    let heading = Line::styled(
        row(["scheme", "error, ns/s", "after a day", "overflows at", "cost here", "larger error"]),
        theme::FAINT,
    );
    lines(buffer, inner, [heading].into_iter().chain(Scheme::ALL.map(line)));

    let inner = panel(buffer, plot, "Worst error against interval");
    let others = Scheme::ALL
        .into_iter()
        .filter(|&scheme| scheme != chosen.scheme)
        .filter_map(|scheme| converter(scheme).ok());
    against_interval(state, &chosen, others).draw(buffer, inner);
}
