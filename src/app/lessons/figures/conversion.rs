//! Ticks to nanoseconds by a multiplication and a bit shift.

use serde::Deserialize;

use super::drawing::{Drawing, Picture, at, ranges, row, table};
use crate::app::base::chart::{Axis, Chart, Role, Scale};
use crate::app::base::show;
use crate::app::lessons::values::{Frequency, Time, Whole};
use crate::counter::conversion::{Converter, Formula, Scheme};
use crate::counter::units::{DAY, MICROSECOND, MILLISECOND, Nanos, SECOND, YEAR};

/// From the least at which `mult` is above zero at every frequency, to the most at which it fits in 64 bits.
type BitShift = Whole<5, 50>;

fn mult(hz: Frequency, bit_shift: BitShift) -> u64 {
    (((SECOND as u128) << bit_shift.0) / u128::from(hz.0)) as u64
}

/// How `mult` is worked out.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Multiplier {
    frequency: Frequency,
    bit_shift: BitShift,
}

impl Multiplier {
    pub fn draw(&self) -> Drawing {
        let (hz, bits, mult) = (self.frequency.0, self.bit_shift.0, mult(self.frequency, self.bit_shift));
        let (scale, hundredths) = (1_u64 << bits, ((100 * SECOND as u128) << bits) / u128::from(hz) % 100);
        let one_second = ((u128::from(hz) * u128::from(mult)) >> bits) as i64;
        let loss = 1e9 - hz as f64 * mult as f64 / scale as f64;
        let rows = [
            [
                "Nanoseconds in a tick".into(),
                format!("1,000,000,000 / {}", show::grouped(hz)),
                format!("{:.9}", 1e9 / hz as f64),
            ],
            [
                "Scaled up".into(),
                format!("times {}", show::grouped(scale)),
                format!("{}.{hundredths:02}", show::grouped(mult)),
            ],
            ["mult".into(), "rounded down".into(), show::grouped(mult)],
            [
                "A second's ticks, in ns".into(),
                format!("(ticks * mult) >> {bits}"),
                show::grouped(one_second),
            ],
        ];
        let outcome = format!(
            "The right answer is 1,000,000,000. Rounding `mult` down loses {} ns in each second, which adds up to about {} in a day.",
            show::number(loss),
            show::time(loss * (DAY / SECOND) as f64),
        );
        let key = "Read the rows from the top: each uses the result of the one above. The factor in the second row is 2 to \
            the power of the bit shift. The last row tries `mult` out on exactly one second's worth of ticks.";
        let title = format!("working out mult for a {} counter", show::frequency(hz as f64));
        Drawing::model(title, table(["", "How", ">Result"], rows), outcome, key)
    }
}

/// What one 64-bit product makes of longer and longer times.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Overflow {
    frequency: Frequency,
    bit_shift: BitShift,
}

impl Overflow {
    pub fn draw(&self) -> Drawing {
        const SHOWN: f64 = 30.0 * SECOND as f64;
        const POINTS: u32 = 600;
        let (mult, ticks_per_nano) = (mult(self.frequency, self.bit_shift), self.frequency.0 as f64 / 1e9);
        let formula = Formula::Single { mult, shift: self.bit_shift.0 };
        let converted = |nanos: f64| formula.wrapping((nanos * ticks_per_nano) as u64) as f64;
        let axis = |name| Axis::linear((0.0, SHOWN), show::time).named(name);
        let mut chart = Chart::new("", axis("time that has really passed"), axis("result of the formula"));
        let times = (0..=POINTS).map(|index| SHOWN * f64::from(index) / f64::from(POINTS));
        chart.line(Role::OtherData, [at(0.0, 0.0), at(SHOWN, SHOWN)]);
        chart.label(Role::OtherData, at(0.6 * SHOWN, 0.95 * SHOWN), "the truth");
        chart.line(Role::Data, times.map(|nanos| at(nanos, converted(nanos))));
        let range = (u64::MAX / mult) as f64 / ticks_per_nano;
        let outcome = match range < SHOWN {
            true => format!(
                "The product overflows after {}, and the result starts again from zero. A real {} comes out as {}.",
                show::time(range),
                show::time(SHOWN),
                show::time(converted(SHOWN)),
            ),
            false => format!("All is well here, but the product will overflow after {}.", show::time(range)),
        };
        let key = "The time to convert grows from left to right, and the height of the line is the result of the formula. \
            A right result lies on the diagonal, which is the truth. Each fall to zero is an overflow.";
        Drawing::model("(ticks * mult) >> bit_shift, in 64 bits", Picture::Chart(chart), outcome, key)
    }
}

/// A day's ticks, converted as whole blocks and a remainder.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Split {
    frequency: Frequency,
    modulus: Time<MILLISECOND, YEAR>,
}

impl Split {
    pub fn draw(&self) -> Drawing {
        let (hz, title) = (self.frequency.0, "one day's ticks, converted in two parts");
        let key = "The ticks of one day are divided into whole blocks and a remainder. Each row converts its part to \
            nanoseconds, and the last row adds them. A block is the modulus rounded down to a power of two of ticks, so \
            that `>>` and `&` can do the dividing.";
        let converter = Converter::new(Scheme::Split, hz, self.modulus.0, None);
        let Ok(Converter {
            formula: formula @ Formula::Split { mult, shift, remainder_bits, ns_per_modulus },
            ..
        }) = converter
        else {
            return Drawing::model(
                title,
                Picture::NotYet,
                "This modulus does not suit this frequency.".into(),
                key,
            );
        };
        let ticks = hz * (DAY / SECOND) as u64;
        let (blocks, remainder) = (ticks >> remainder_bits, ticks % (1 << remainder_bits));
        let total = formula.wrapping(ticks);
        let rows = [
            [
                format!("One block: 1 << {remainder_bits}"),
                show::grouped(1_u64 << remainder_bits),
                show::grouped(ns_per_modulus),
            ],
            [
                show::counted(blocks, "whole block"),
                show::grouped(ticks - remainder),
                show::grouped(blocks * ns_per_modulus),
            ],
            ["The remainder".into(), show::grouped(remainder), show::grouped(formula.wrapping(remainder))],
            ["Blocks and remainder".into(), show::grouped(ticks), show::grouped(total)],
        ];
        let outcome = format!(
            "A day is {} ns, so the result is {} too small. This modulus leaves room for a bit shift of {shift}, so `mult` is {}.",
            show::grouped(DAY),
            show::time((DAY - total as i64) as f64),
            show::grouped(mult),
        );
        Drawing::model(title, table(["", ">Ticks", ">Nanoseconds"], rows), outcome, key)
    }
}

/// The error in a day's ticks, for several moduli at once.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Moduli {
    frequency: Frequency,
}

impl Moduli {
    pub fn draw(&self) -> Drawing {
        const MODULI: [Nanos; 5] = [MILLISECOND, 100 * MILLISECOND, 10 * SECOND, 600 * SECOND, DAY];
        const SHOWN: (f64, f64) = (MICROSECOND as f64, 100.0 * SECOND as f64);
        let of_modulus = |modulus| {
            let converter = Converter::new(Scheme::Split, self.frequency.0, modulus, None).ok()?;
            Some((modulus as f64, converter.formula.mult_and_shift()?.1, converter.error_after(DAY)?.abs()))
        };
        let all: Vec<_> = MODULI.into_iter().filter_map(of_modulus).collect();
        let rows = all.iter().map(|&(modulus, shift, error)| {
            let name = format!("Modulus {}, bit shift {shift}", show::time(modulus));
            row(name, SHOWN.0..=error.max(SHOWN.0), Role::Data, show::time(error))
        });
        let ticks = [MICROSECOND, MILLISECOND, SECOND].map(|nanos| nanos as f64);
        let axis =
            Axis::new(Scale::Log, SHOWN, ticks, show::time).named("error in a day, on a logarithmic scale");
        let least = all.iter().map(|&(.., error)| error).fold(f64::INFINITY, f64::min);
        let outcome = format!(
            "The least error here is {}. A long modulus forces a small bit shift and a coarse `mult`. A short one gives very \
            many blocks, and each loses the fraction of its `ns_per_modulus`.",
            show::time(least)
        );
        let key = "Each bar is what a day's ticks lose when they are converted as whole blocks and a remainder. The scale is \
            logarithmic, which means that equal distances stand for equal factors.";
        let title = format!("the error of each modulus at {}", show::frequency(self.frequency.0 as f64));
        Drawing::model(title, ranges(axis, rows, Vec::new()), outcome, key)
    }
}
