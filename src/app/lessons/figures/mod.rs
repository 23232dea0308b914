//! The figures of the lessons. Most are small models, in which the truth can be drawn beside what a program sees.

pub mod calibration;
pub mod clocks;
pub mod conversion;
pub mod counter;
pub mod drawing;
pub mod events;
pub mod order;
#[cfg(feature = "cpi")]
pub mod sampling;
pub mod shift;
pub mod witnesses;
pub mod written;

use std::borrow::Borrow;
use std::convert::Infallible;

pub use self::drawing::{Drawing, Picture};
use crate::app::run::snapshot::Snapshot;

/// docs/lessons.md lists them, with their settings.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Figure {
    Table(written::Table),
    Bars(written::Bars),
    Counter,
    Cycles(counter::Cycles),
    Costs(clocks::Costs),
    Resolution(clocks::Resolution),
    Baseline(calibration::Baseline),
    Reference(calibration::Reference),
    Witness(witnesses::Witness),
    Witnesses,
    Multiplier(conversion::Multiplier),
    Overflow(conversion::Overflow),
    Split(conversion::Split),
    Moduli(conversion::Moduli),
    SystemClock,
    Migration(order::Migration),
    Reordering(order::Reordering),
    Fences,
    Chain(order::Chain),
    ThreeReads(shift::ThreeReads),
    Probes(shift::Probes),
    Methods(shift::Methods),
    Shifts,
    Correction(events::Correction),
    Pause(events::Pause),
    Gap(events::Gap),
    #[cfg(feature = "cpi")]
    Sampling(sampling::Sampling),
}

impl Figure {
    pub fn draw(&self, snapshot: &Snapshot) -> Drawing {
        let Ok(drawing) = self.draw_with(|| Ok::<_, Infallible>(snapshot));
        drawing
    }

    /// `measure` is called only for a figure that shows a machine.
    pub fn draw_with<S: Borrow<Snapshot>, E>(
        &self,
        measure: impl FnOnce() -> Result<S, E>,
    ) -> Result<Drawing, E> {
        Ok(match self {
            Self::Table(figure) => figure.draw(),
            Self::Bars(figure) => figure.draw(),
            Self::Counter => counter::readings(measure()?.borrow()),
            Self::Cycles(figure) => figure.draw(),
            Self::Costs(figure) => figure.draw(measure()?.borrow()),
            Self::Resolution(figure) => figure.draw(),
            Self::Baseline(figure) => figure.draw(),
            Self::Reference(figure) => figure.draw(),
            Self::Witness(figure) => figure.draw(),
            Self::Witnesses => witnesses::measured(measure()?.borrow()),
            Self::Moduli(figure) => figure.draw(),
            Self::SystemClock => order::system_clock(measure()?.borrow()),
            Self::Multiplier(figure) => figure.draw(),
            Self::Overflow(figure) => figure.draw(),
            Self::Split(figure) => figure.draw(),
            Self::Migration(figure) => figure.draw(),
            Self::Reordering(figure) => figure.draw(),
            Self::Fences => order::fences(measure()?.borrow()),
            Self::Chain(figure) => figure.draw(),
            Self::ThreeReads(figure) => figure.draw(),
            Self::Probes(figure) => figure.draw(),
            Self::Methods(figure) => figure.draw(),
            Self::Shifts => shift::measured(measure()?.borrow()),
            Self::Correction(figure) => figure.draw(),
            Self::Pause(figure) => figure.draw(),
            Self::Gap(figure) => figure.draw(),
            #[cfg(feature = "cpi")]
            Self::Sampling(figure) => figure.draw(),
        })
    }
}
