//! Parameters from requirements: the longest interval, and the error that can be borne.

use super::{Converter, Scheme};
use crate::units::{MILLISECOND, Nanos, show};

/// From the cheapest arithmetic to the dearest.
const CANDIDATES: [Scheme; 4] = [Scheme::Single, Scheme::Split, Scheme::Wide, Scheme::Exact];

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Unsolvable {
    #[error("{} does not fit in 64 bits of ticks or of nanoseconds", show::time(*.0 as f64))]
    TooLong(Nanos),
    #[error("no scheme keeps within {} over that range; the best errs by up to {}", show::time(*.0 as f64), show::bound(*.1))]
    TooStrict(Nanos, f64),
}

/// The parameters with which `scheme` errs least on intervals up to `range`, and that error.
pub fn best(scheme: Scheme, hz: u64, range: Nanos) -> Option<(Converter, f64)> {
    let round_moduli =
        (0..8).flat_map(|power| [1, 2, 5].map(|digit| digit * MILLISECOND * 10_i64.pow(power)));
    let converters =
        round_moduli.chain([range]).filter_map(|modulus| Converter::new(scheme, hz, modulus, None).ok());
    converters.filter_map(|found| Some((found, found.worst_error(range)?))).min_by(|a, b| a.1.total_cmp(&b.1))
}

/// The cheapest scheme that converts any interval up to `range` to within `tolerated`.
pub fn solve(hz: u64, range: Nanos, tolerated: Nanos, only: Option<Scheme>) -> Result<Converter, Unsolvable> {
    let schemes = only.as_ref().map_or(&CANDIDATES[..], std::slice::from_ref);
    let options: Vec<_> = schemes.iter().filter_map(|&scheme| best(scheme, hz, range)).collect();
    let least = options.iter().map(|option| option.1).reduce(f64::min).ok_or(Unsolvable::TooLong(range))?;
    let good_enough = options.iter().find(|option| option.1 <= tolerated as f64);
    good_enough.map(|option| option.0).ok_or(Unsolvable::TooStrict(tolerated, least))
}
