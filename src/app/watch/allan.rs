//! Allan deviation without overlap, in constant space.

/// Averaging factors run 1, 2, 5, 10 and so on, over this many decades.
const DECADES: u32 = 6;

#[derive(Clone, Debug)]
pub struct Allan {
    samples: u64,
    levels: Vec<Level>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Level {
    factor: u64,
    last: Option<(f64, f64)>,
    last_rate: Option<f64>,
    total_time: f64,
    sum_of_squares: f64,
    terms: u64,
}

impl Default for Allan {
    fn default() -> Self {
        let factors = (0..DECADES).flat_map(|decade| [1, 2, 5].map(|digit| digit * 10_u64.pow(decade)));
        Self { samples: 0, levels: factors.map(|factor| Level { factor, ..Level::default() }).collect() }
    }
}

impl Allan {
    /// Takes the clock's error at a time, in one unit. Times should be evenly spaced.
    pub fn add(&mut self, time: f64, phase: f64) {
        for level in self.levels.iter_mut().filter(|level| self.samples.is_multiple_of(level.factor)) {
            let Some((last_time, last_phase)) = level.last.replace((time, phase)) else { continue };
            let rate = (phase - last_phase) / (time - last_time);
            if let Some(last_rate) = level.last_rate.replace(rate) {
                level.sum_of_squares += (rate - last_rate).powi(2);
                level.total_time += time - last_time;
                level.terms += 1;
            }
        }
        self.samples += 1;
    }

    /// Averaging times and their deviations, for those with at least two terms.
    pub fn deviations(&self) -> Vec<(f64, f64)> {
        let point = |level: &Level| {
            let terms = level.terms as f64;
            (level.total_time / terms, (level.sum_of_squares / (2.0 * terms)).sqrt())
        };
        self.levels.iter().filter(|level| level.terms >= 2).map(point).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deviation_at(tau: f64, frequencies: &[f64]) -> f64 {
        let mut allan = Allan::default();
        let mut phase = 0.0;
        for (time, frequency) in [0.0].iter().chain(frequencies).enumerate() {
            phase += frequency;
            allan.add(time as f64, phase);
        }
        allan.deviations().into_iter().find(|point| point.0 == tau).unwrap().1
    }

    /// Both data sets and their results are in NIST Special Publication 1065.
    #[test]
    fn matches_the_nbs14_values() {
        let nine = [892.0, 809.0, 823.0, 798.0, 671.0, 644.0, 883.0, 903.0, 677.0];
        let seeds =
            std::iter::successors(Some(1_234_567_890_u64), |seed| Some(seed * 16_807 % 2_147_483_647));
        let thousand: Vec<f64> = seeds.take(1_000).map(|seed| seed as f64 / 2_147_483_647.0).collect();
        for (frequencies, tau, published) in [
            (&nine[..], 1.0, 91.22945),
            (&nine[..], 2.0, 115.8082),
            (&thousand[..], 1.0, 2.922319e-1),
            (&thousand[..], 10.0, 9.965736e-2),
            (&thousand[..], 100.0, 3.897804e-2),
        ] {
            assert!((deviation_at(tau, frequencies) / published - 1.0).abs() < 1e-6, "tau {tau}");
        }
    }
}
