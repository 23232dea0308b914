//! A conversion's constants and errors, each beside the value that it had before the last change.

use ratatui::text::{Line, Span};

use crate::app::base::{show, theme};
use crate::app::conversion::report::answer::Answer;
use crate::app::conversion::request::Goal;
use crate::app::conversion::trade_off::ProductBits;
use crate::counter::units::SECOND;

/// The errors start halfway across, but no further right than this.
const FURTHEST_SECOND_COLUMN: usize = 48;
/// Of the names of the constants, and of those of the errors.
const NAME_WIDTHS: [usize; 2] = [9, 15];

/// A name and its value.
type Fact = (&'static str, String);

/// Row by row, a constant and an error.
fn facts(answer: &Answer) -> [[Fact; 2]; 5] {
    let found = answer.section(None, |_| None);
    let or_dash = |value: Option<String>| value.unwrap_or("-".into());
    let error = |nanos: Option<f64>| nanos.map_or("overflows".into(), show::time);
    let remainder = found.remainder_bits.zip(found.mask.as_ref());
    [
        [
            ("modulus", or_dash(found.modulus_ns.map(|nanos| show::time(nanos as f64)))),
            ("error a second", show::time(found.error_ns_per_second)),
        ],
        [
            ("bit shift", or_dash(found.shift.map(|shift| shift.to_string()))),
            ("after an hour", error(found.error_ns_per_hour)),
        ],
        [("mult", or_dash(found.mult_exact.clone())), ("after a year", error(found.error_ns_per_year))],
        [
            remainder
                .map(|(bits, mask)| ("remainder_bits", format!("{bits}, mask {mask}")))
                .unwrap_or_default(),
            ("overflows after", show::time(found.overflow_after_s * 1e9)),
        ],
        [
            found.ns_per_modulus_in_words().map(|words| ("ns_per_modulus", words)).unwrap_or_default(),
            (found
                .wrap_after_s
                .map(|seconds| ("counter wraps", format!("in {}", show::time(seconds * 1e9)))))
            .unwrap_or_default(),
        ],
    ]
}

pub fn lines(answer: &Answer, previous: Option<&Answer>, width: u16) -> Vec<Line<'static>> {
    let is_by_hand = matches!(answer.request.goal, Goal::Parameters { shift: Some(_), .. });
    let (now, before) = (facts(answer), facts(previous.unwrap_or(answer)));
    let second_column = (usize::from(width) / 2).min(FURTHEST_SECOND_COLUMN);
    let row = |(now, before): ([Fact; 2], [Fact; 2])| {
        let mut line = Line::default();
        for (side, ((name, value), (_, old))) in now.into_iter().zip(before).enumerate() {
            if side == 1 {
                line.push_span(" ".repeat(second_column.saturating_sub(line.width()).max(1)));
            }
            let is_changed = value != old && !old.is_empty();
            line.push_span(Span::styled(format!("{name:0$} ", NAME_WIDTHS[side]), theme::FAINT));
            line.push_span(Span::styled(value, if is_changed { theme::STRONG } else { theme::PLAIN }));
            if name == "bit shift" && is_by_hand {
                line.push_span(", by hand");
            }
            // A value is left out rather than cut off, or pushing the next one aside.
            let (was, end) = (
                Span::styled(format!(" was {old}"), theme::FAINT),
                [second_column.saturating_sub(1), width.into()],
            );
            if is_changed && !name.is_empty() && line.width() + was.width() <= end[side] {
                line.push_span(was);
            }
        }
        line
    };
    let rows = now.into_iter().zip(before).filter(|(now, _)| now.iter().any(|(name, _)| !name.is_empty()));
    rows.map(row).chain(product(answer, width)).collect()
}

fn product(answer: &Answer, width: u16) -> Option<Line<'static>> {
    let (converter, (mult, _)) = (&answer.converter, answer.converter.formula.mult_and_shift()?);
    let longest = match answer.request.goal {
        Goal::Parameters { modulus, .. } => modulus,
        Goal::Accuracy { range, .. } => range,
        Goal::Audit(_) => SECOND,
    };
    let remark = if let Goal::Audit(_) = answer.request.goal { " in 1 s" } else { "" };
    let bits = ProductBits::of(converter, mult.into(), longest);
    let mut line =
        gauge(bits, width.saturating_sub(remark.len() as u16 + u16::from(bits.available > 64) * 2));
    line.push_span(remark);
    Some(line)
}

/// The bits that `mult` and the ticks fill, those that are free, and a mark for any that are lost.
pub fn gauge(bits: ProductBits, width: u16) -> Line<'static> {
    /// The name before the bar, and the figures after it.
    const WORDS_WIDTH: u32 = 43;
    let room = u32::from(width).saturating_sub(WORDS_WIDTH);
    let cells = [64, 32, 16].into_iter().find(|&cells| cells <= room).unwrap_or(8);
    let cells_for = |count: u32| (count.min(bits.available) * cells / bits.available) as usize;
    let (of_mult, in_all) = (cells_for(bits.of_mult), cells_for(bits.in_all()));
    let overflows = bits.in_all() > bits.available;
    Line::from_iter([
        Span::styled("product ", theme::FAINT),
        Span::styled("█".repeat(of_mult), theme::DATA),
        Span::styled("▒".repeat(in_all - of_mult), theme::OTHER_DATA),
        Span::styled("·".repeat(cells as usize - in_all), theme::FAINT),
        Span::styled(if overflows { "→" } else { " " }, theme::BAD),
        Span::styled(format!("mult {}", bits.of_mult), theme::DATA),
        Span::raw(" + "),
        Span::styled(format!("ticks {}", bits.of_ticks), theme::OTHER_DATA),
        Span::styled(
            format!(" = {} of {} bits", bits.in_all(), bits.available),
            if overflows { theme::BAD } else { theme::PLAIN },
        ),
    ])
}
