//! Code to paste: a conversion for one frequency, or a whole clock for any.

use crate::app::base::show;
use crate::app::base::terminal::wrap;
use crate::counter::conversion::{Converter, Formula, Scheme};
use crate::counter::units::Nanos;

const COMMENT_WIDTH: usize = 72;
pub const MEASURED_NOTE: &str = "The frequency was measured, and holds for that machine only";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    C,
}

/// The counter read, a measurement of its frequency, `init(hz)` and the conversion.
/// `None` for a scheme other than `split` and `wide`, the two that are both fast and good for any interval.
pub fn clock(scheme: Scheme, modulus: Nanos, language: Language) -> Option<String> {
    macro_rules! part {
        ($name:literal) => {
            match language {
                Language::Rust => include_str!(concat!("../../../assets/emit/", $name, ".rs.txt")),
                Language::C => include_str!(concat!("../../../assets/emit/", $name, ".c.txt")),
            }
        };
    }
    let conversion = match scheme {
        Scheme::Split => part!("split").replace("@MODULUS@", &modulus.to_string()),
        Scheme::Wide => part!("wide").to_owned(),
        _ => return None,
    };
    let end_of_guard = if language == Language::C { "\n#endif // TICK_CLOCK_H\n" } else { "" };
    Some(part!("clock").replace("@SCHEME@", scheme.name()) + &conversion + end_of_guard)
}

/// `note` goes into the comment, to say where the frequency came from.
pub fn function(converter: &Converter, language: Language, note: Option<&str>) -> String {
    let comments = [
        Some(format!(
            "Counter ticks at {} Hz to nanoseconds, by clockscope's `{}` scheme.",
            converter.hz,
            converter.scheme.name()
        )),
        Some(format!(
            "Rounding adds {} ns a second, and cuts under 1 ns off each result. Good for up to {} ticks ({}).",
            show::number(converter.error_ppb()),
            converter.last_ticks(),
            show::time(converter.range()).replace('µ', "u"),
        )),
        // A backslash or its trigraph at the end of a line would make a C comment swallow the next.
        note.map(|note| format!("{}.", note.trim_end_matches('.').replace('\\', "/").replace('?', ""))),
    ];
    let marker = if language == Language::Rust { "///" } else { "//" };
    let comment: String = comments
        .into_iter()
        .flatten()
        .flat_map(|text| wrap(&text, COMMENT_WIDTH))
        .map(|line| format!("{marker} {line}\n"))
        .collect();
    let body = body(converter, language).join("\n");
    match language {
        Language::Rust => format!("{comment}#[inline]\n{body}\n"),
        Language::C => format!("#include <stdint.h>\n\n{comment}{body}\n"),
    }
}

/// The lines of the function alone.
pub fn body(converter: &Converter, language: Language) -> Vec<String> {
    let code = match language {
        Language::Rust => {
            format!("pub const fn ticks_to_ns(ticks: u64) -> u64 {{\n    {}\n}}", rust(converter.formula))
        }
        Language::C => {
            format!(
                "static inline uint64_t ticks_to_ns(uint64_t ticks)\n{{\n    return {};\n}}",
                c(converter.formula)
            )
        }
    };
    code.lines().map(str::to_owned).collect()
}

fn rust(formula: Formula) -> String {
    match formula {
        Formula::Split { mult, shift, remainder_bits, ns_per_modulus } => {
            format!(
                "(ticks >> {remainder_bits}) * {ns_per_modulus}\n        + (((ticks & {:#x}) * {mult}) >> {shift})",
                (1_u64 << remainder_bits) - 1
            )
        }
        Formula::Single { mult, shift } => format!("(ticks * {mult}) >> {shift}"),
        Formula::Wide { mult, shift } => format!("((ticks as u128 * {mult}) >> {shift}) as u64"),
        Formula::Float { ns_per_tick } => format!("(ticks as f64 * {ns_per_tick:?}) as u64"),
        Formula::Exact { hz } => format!("(ticks as u128 * 1_000_000_000 / {hz}) as u64"),
    }
}

fn c(formula: Formula) -> String {
    let wide = "__extension__ (unsigned __int128)ticks";
    match formula {
        Formula::Split { mult, shift, remainder_bits, ns_per_modulus } => format!(
            "(ticks >> {remainder_bits}) * UINT64_C({ns_per_modulus})\n         + (((ticks & UINT64_C({:#x})) * UINT64_C({mult})) >> {shift})",
            (1_u64 << remainder_bits) - 1
        ),
        Formula::Single { mult, shift } => format!("(ticks * UINT64_C({mult})) >> {shift}"),
        Formula::Wide { mult, shift } => format!("(uint64_t)((({wide}) * UINT64_C({mult})) >> {shift})"),
        Formula::Float { ns_per_tick } => format!("(uint64_t)((double)ticks * {ns_per_tick:?})"),
        Formula::Exact { hz } => format!("(uint64_t)(({wide}) * 1000000000 / UINT64_C({hz}))"),
    }
}
