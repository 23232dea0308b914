//! A conversion as `convert` prints it.

use super::Conversion;
use crate::app::base::document::Block;
use crate::app::base::show;

/// From this many nanoseconds on, an error reads better in another unit.
const LEAST_ERROR_IN_TWO_UNITS: f64 = 999.5;

/// An error to the nanosecond, and if it is large, in the unit that suits it too.
fn error(nanos: Option<f64>) -> String {
    match nanos {
        None => "overflows".into(),
        Some(nanos) if nanos.abs() < LEAST_ERROR_IN_TWO_UNITS => show::time(nanos),
        Some(nanos) => format!("{} ns ({})", show::grouped(nanos.round() as i128), show::time(nanos)),
    }
}

impl Conversion {
    /// `ns_per_modulus` is the worth of a power of two of ticks, which is up to half less than the modulus.
    pub fn ns_per_modulus_in_words(&self) -> Option<String> {
        Some(format!("{} per 2^{} ticks", self.ns_per_modulus?, self.remainder_bits?))
    }

    pub fn blocks(&self) -> Vec<Block> {
        let calibration = self.calibration_error_ppb.zip(self.dominant_error.as_ref());
        let parameters = Block::facts([
            ("scheme", Some(self.scheme.name().into())),
            ("hz", Some(self.hz.to_string())),
            ("modulus", self.modulus_ns.map(|nanos| show::time(nanos as f64))),
            ("mult", self.mult.map(|mult| mult.to_string())),
            ("shift", self.shift.map(|shift| shift.to_string())),
            ("remainder_bits", self.remainder_bits.map(|bits| bits.to_string())),
            ("mask", self.mask.clone()),
            ("ns_per_modulus", self.ns_per_modulus_in_words()),
            ("ticks", Some(self.ticks.clone())),
            ("ns", Some(self.ns.clone().unwrap_or("overflows".into()))),
        ]);
        let errors = Block::facts([
            ("Error a second", Some(error(Some(self.error_ns_per_second)))),
            ("After an hour", Some(error(self.error_ns_per_hour))),
            ("After a year", Some(error(self.error_ns_per_year))),
            (
                "Calibration",
                calibration.map(|(ppb, dominant)| {
                    format!("±{} ns a second on top; {dominant} dominates", show::number(ppb))
                }),
            ),
            ("No error at", self.exact_at_hz.map(|hz| format!("{hz:.3} Hz"))),
            ("Overflows after", Some(show::time(self.overflow_after_s * 1e9))),
            ("Counter wraps", self.wrap_after_s.map(|seconds| format!("in {}", show::time(seconds * 1e9)))),
        ]);
        let schemes = self.schemes.iter().map(|found| {
            vec![
                found.scheme.name().into(),
                show::number(found.error_ns_per_second),
                show::time(found.overflow_after_s * 1e9),
                found.cost_ns.map_or("-".into(), show::number),
            ]
        });
        let table = Block::table(&["Scheme", ">Error, ns/s", ">Overflows after", ">Cost here, ns"], schemes);
        let note = self.solved.as_ref().map(|_| {
            Block::Paragraph("In this table, each scheme has its own parameters for the range.".into())
        });
        let of_pair = self.exact_at_hz.map(|_| {
            let scheme = self.scheme.name();
            Block::Paragraph(format!(
                "In this table, {scheme} has the given pair, and the others their usual ones."
            ))
        });
        [parameters, errors, table].into_iter().chain(note).chain(of_pair).collect()
    }
}
