//! Parameters from requirements: the longest interval, and the error that can be borne.

use crate::app::base::show;
use crate::counter::conversion::{Converter, Formula, NANOS_PER_SECOND, Refusal, Scheme};
use crate::counter::units::{DAY, HOUR, MILLISECOND, MINUTE, Nanos, SECOND, YEAR};

#[rustfmt::skip]
pub const ROUND_MODULI: [Nanos; 25] = [
    MILLISECOND, 2 * MILLISECOND, 5 * MILLISECOND, 10 * MILLISECOND, 20 * MILLISECOND, 50 * MILLISECOND,
    100 * MILLISECOND, 200 * MILLISECOND, 500 * MILLISECOND, SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND,
    30 * SECOND, MINUTE, 3 * MINUTE, 10 * MINUTE, HOUR, 3 * HOUR, 8 * HOUR, DAY, 7 * DAY, 30 * DAY, 90 * DAY, YEAR,
];

/// From the cheapest arithmetic to the most expensive.
const CANDIDATES: [Scheme; 4] = [Scheme::Single, Scheme::Split, Scheme::Wide, Scheme::Exact];

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Unsolvable {
    #[error("{} does not fit in 64 bits of ticks or of nanoseconds", show::time(*.0 as f64))]
    TooLong(Nanos),
    #[error("{} within {} over that range; at best it errs by up to {}", .scheme.map_or("no scheme keeps".into(), |only| format!("{} cannot keep", only.name())), show::time(*.tolerated as f64), show::bound(*.least))]
    TooStrict { scheme: Option<Scheme>, tolerated: Nanos, least: f64 },
}

/// With the largest shift that fits, which may be above the scheme's usual one. No smaller shift errs less.
fn finest(scheme: Scheme, hz: u64, modulus: Nanos) -> Option<Converter> {
    match Converter::new(scheme, hz, modulus, Some(u32::MAX)) {
        Err(Refusal::ShiftTooLarge { largest, .. }) => {
            Converter::new(scheme, hz, modulus, Some(largest)).ok()
        }
        _ => None,
    }
}

/// The parameters with which `scheme` errs least on intervals up to `range`, and that error.
pub fn best(scheme: Scheme, hz: u64, range: Nanos) -> Option<(Converter, f64)> {
    // A modulus matters only by the bits of its ticks, or, where one product holds all, by being the range itself.
    let of_each_size =
        (0..64).filter_map(|bits| (NANOS_PER_SECOND << bits).div_ceil(hz.max(1).into()).try_into().ok());
    // Of equally good ones the first is taken, so round moduli and usual shifts come first.
    let moduli = ROUND_MODULI.into_iter().chain([range, range / 2]).chain(of_each_size);
    let converters = moduli
        .take(if scheme.has_modulus() { usize::MAX } else { 1 })
        .flat_map(|modulus| [Converter::new(scheme, hz, modulus, None).ok(), finest(scheme, hz, modulus)])
        .flatten();
    converters.filter_map(|found| Some((found, found.worst_error(range)?))).min_by(|a, b| a.1.total_cmp(&b.1))
}

/// The cheapest scheme that converts any interval up to `range` to within `tolerated`.
pub fn solve(hz: u64, range: Nanos, tolerated: Nanos, only: Option<Scheme>) -> Result<Converter, Unsolvable> {
    let schemes = only.as_ref().map_or(&CANDIDATES[..], std::slice::from_ref);
    let options: Vec<_> = schemes.iter().filter_map(|&scheme| best(scheme, hz, range)).collect();
    let least = options.iter().map(|option| option.1).reduce(f64::min).ok_or(Unsolvable::TooLong(range))?;
    let good_enough = options.iter().find(|option| option.1 <= tolerated as f64);
    good_enough.map(|option| option.0).ok_or(Unsolvable::TooStrict { scheme: only, tolerated, least })
}

/// The round modulus that errs least, if it errs less than `chosen`. Only a scheme that splits the count has one:
/// for the others a shorter modulus always errs less, and overflows sooner.
pub fn better_modulus(chosen: &Converter) -> Option<Converter> {
    let Formula::Split { .. } = chosen.formula else { return None };
    let error = |converter: &Converter| converter.error_ppb().abs();
    let all = ROUND_MODULI
        .into_iter()
        .rev()
        .filter_map(|modulus| Converter::new(chosen.scheme, chosen.hz, modulus, None).ok());
    all.min_by(|a, b| error(a).total_cmp(&error(b))).filter(|best| error(best) < error(chosen))
}
