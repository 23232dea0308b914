//! What a user asks of a conversion. The `convert` command and the Conversion screen both go through it.

use super::audit::{Pair, UnfitPair};
use super::shift_limit::ShiftLimit;
use super::solve::{self, Unsolvable};
use crate::counter::conversion::{Converter, DEFAULT_MODULUS, Refusal, Scheme};
use crate::counter::units::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Without a `shift`, the largest that fits.
    Parameters { modulus: Nanos, shift: Option<u32> },
    /// Any parameters that convert intervals up to `range` to within `max_error`.
    Accuracy { range: Nanos, max_error: Nanos },
    /// The error and the range of constants that are given.
    Audit(Pair),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub hz: u64,
    /// `None` is the default scheme, or for the solver the cheapest that will do.
    pub scheme: Option<Scheme>,
    pub goal: Goal,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Impossible {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("shift {asked} {limit}; the largest that fits is {largest}")]
    ShiftTooLarge { asked: u32, largest: u32, limit: ShiftLimit },
    #[error(transparent)]
    Unfit(#[from] UnfitPair),
    #[error(transparent)]
    Unsolvable(#[from] Unsolvable),
}

impl Request {
    /// Unless the solver finds another.
    pub fn scheme_or_usual(&self) -> Scheme {
        self.scheme.unwrap_or(if let Goal::Audit(_) = self.goal { Scheme::Single } else { Scheme::default() })
    }

    pub fn converter(&self) -> Result<Converter, Impossible> {
        let scheme = self.scheme_or_usual();
        Ok(match self.goal {
            Goal::Parameters { modulus, shift } => {
                Converter::new(scheme, self.hz, modulus, shift).map_err(|refusal| match refusal {
                    Refusal::ShiftTooLarge { asked, largest } => {
                        let limit = ShiftLimit::passed_by(asked, scheme, self.hz, modulus);
                        Impossible::ShiftTooLarge { asked, largest, limit }
                    }
                    other => other.into(),
                })?
            }
            Goal::Audit(pair) => pair.converter(scheme, self.hz)?,
            Goal::Accuracy { range, max_error } => solve::solve(self.hz, range, max_error, self.scheme)?,
        })
    }

    /// `chosen` among the other schemes: each at the same modulus, or at its own best for the range that was asked for.
    pub fn every_scheme(&self, chosen: Converter) -> Vec<Converter> {
        let converter = |scheme| match self.goal {
            _ if scheme == chosen.scheme => Some(chosen),
            Goal::Parameters { modulus, .. } => Converter::new(scheme, self.hz, modulus, None).ok(),
            Goal::Audit(_) => Converter::new(scheme, self.hz, DEFAULT_MODULUS, None).ok(),
            Goal::Accuracy { range, .. } => solve::best(scheme, self.hz, range).map(|(best, _)| best),
        };
        Scheme::ALL.into_iter().filter_map(converter).collect()
    }
}
