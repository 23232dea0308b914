//! Bars made of characters.

use ratatui::style::Style;
use ratatui::text::Span;

use crate::app::base::chart::Role;
use crate::app::base::theme;

/// `├──●──┤` between the bounds on a scale from -1 to 1, and a line at zero. An end beyond the scale is an arrow.
pub fn interval(bounds: Option<(f64, f64)>, width: usize, style: Style) -> Vec<Span<'static>> {
    // An odd width gives zero a cell of its own.
    let width = (width.max(3) - 1) | 1;
    let cell_at =
        |value: f64| (value.clamp(-1.0, 1.0).mul_add(0.5, 0.5) * (width - 1) as f64).round() as usize;
    let mut cells = vec![(' ', theme::PLAIN); width];
    cells[cell_at(0.0)] = ('┊', theme::FAINT);
    if let Some((low, high)) = bounds {
        let (start, end) = (cell_at(low.min(high)), cell_at(high.max(low)));
        cells[start..=end].fill(('─', style));
        cells[start].0 = if low < -1.0 { '←' } else { '├' };
        cells[end].0 = if high > 1.0 { '→' } else { '┤' };
        if end - start == 1 {
            cells[start..=end].fill(('━', style));
        } else if low.is_finite() && high.is_finite() {
            cells[cell_at(low.midpoint(high))].0 = '●';
        }
    }
    cells
        .chunk_by(|a, b| a.1 == b.1)
        .map(|run| Span::styled(run.iter().map(|cell| cell.0).collect::<String>(), run[0].1))
        .collect()
}

/// A bar that fills `share` of `width` cells, in eighths, padded to the full width.
pub fn bar(share: f64, width: usize) -> String {
    let eighths = ((share.clamp(0.0, 1.0) * 8.0 * width as f64).round() as usize).max(1).min(8 * width);
    let last = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
    format!("{:width$}", "█".repeat(eighths / 8) + last)
}

/// As [`bar`], in the colour of `role` and without the padding.
pub fn solid(share: f64, width: usize, role: Role) -> Span<'static> {
    Span::styled(bar(share, width).trim_end().to_owned(), theme::of_role(role))
}
