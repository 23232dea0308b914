//! The frequency that the kernel uses, and the other figures for it that a log holds.

use super::event::{Event, Frequency, FrequencyKind, Timer};
use super::line::LogLine;
use crate::counter::statistics::median;

/// Sound calibrations of one machine agree to within this many ppm. It is the kernel's own limit for its quick one.
const AGREEMENT_PPM: f64 = 500.0;
/// A boot whose figure is further off than this many ppm had another processor, or another bus clock.
const OTHER_HARDWARE_PPM: f64 = 100_000.0;
/// The kernel measures for a second, and lets the reads at each end take up to 32 µs.
const REMEASURED_ERROR_PPM: f64 = 64.0;

/// A figure for the counter's frequency that the kernel does not use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OtherFrequency {
    pub source: FrequencySource,
    pub hz: f64,
    /// How far this figure may itself be off.
    pub error_ppm: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrequencySource {
    /// The kernel's measurement in the same boot.
    Timer(Timer),
    /// The median of so many other boots, which agree with each other.
    OtherBoots { count: usize },
}

impl OtherFrequency {
    pub fn is_of_timer(&self) -> bool {
        matches!(self.source, FrequencySource::Timer(_))
    }

    /// If this figure is the true one, by how many ppm the clocks of a kernel that uses `used` run fast.
    pub fn rate_error_ppm(&self, used: Frequency) -> f64 {
        (self.hz / used.hz - 1.0) * 1e6
    }
}

/// The figures of one boot.
#[derive(Clone, Copy, Default)]
pub struct Calibrations {
    pub first: Option<Frequency>,
    pub refined: Option<Frequency>,
    pub remeasured: Option<OtherFrequency>,
}

impl Calibrations {
    pub fn of(lines: &[LogLine]) -> Self {
        let mut found = Self::default();
        for line in lines {
            match line.event {
                Event::Frequency(FrequencyKind::Refined, frequency) => {
                    (found.refined, found.remeasured) = (Some(frequency), None);
                }
                Event::Frequency(_, frequency) => found.first = Some(frequency),
                Event::Remeasured(timer, Frequency { hz, .. }) => {
                    let source = FrequencySource::Timer(timer);
                    found.remeasured = Some(OtherFrequency { source, hz, error_ppm: REMEASURED_ERROR_PPM });
                }
                _ => {}
            }
        }
        found
    }

    pub fn used(&self) -> Option<Frequency> {
        self.refined.or(self.first)
    }

    /// The figure on which most of `others` agree, if at least `fewest` do. A first figure is compared only with
    /// first figures, since on some processors it is always a nominal one, which the refinement corrects.
    pub fn consensus(&self, others: impl Iterator<Item = Self>, fewest: usize) -> Option<OtherFrequency> {
        let ppm_apart = |a: f64, b: f64| (a / b - 1.0).abs() * 1e6;
        let own_hz = self.used()?.hz;
        let like_own = |other: Self| if self.refined.is_some() { other.refined } else { other.first };
        let mut figures: Vec<f64> = others.filter_map(like_own).map(|frequency| frequency.hz).collect();
        figures.retain(|&hz| ppm_apart(hz, own_hz) < OTHER_HARDWARE_PPM);
        let hz = median(figures.iter().copied())?;
        let errors = figures.iter().map(|&figure| ppm_apart(figure, hz)).filter(|&ppm| ppm <= AGREEMENT_PPM);
        let (count, error_ppm) = (errors.clone().count(), errors.fold(0.0, f64::max));
        let source = FrequencySource::OtherBoots { count };
        (count >= fewest && 2 * count > figures.len()).then_some(OtherFrequency { source, hz, error_ppm })
    }
}
