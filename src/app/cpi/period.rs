//! Sampling periods, and a model that shows why they must vary.

/// `base` events, plus a number below `spread` that is drawn anew for each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub base: u64,
    pub spread: u64,
}

impl Period {
    pub const fn fixed(base: u64) -> Self {
        Self { base, spread: 1 }
    }

    /// `base` plus 0 to 255.
    pub const fn randomised(base: u64) -> Self {
        Self { base, spread: 256 }
    }

    pub fn draw(self, random: &mut fastrand::Rng) -> u64 {
        self.base + random.u64(..self.spread.max(1))
    }
}

/// One block's share of a loop's time, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlockShare {
    pub true_share: f64,
    pub sampled_share: f64,
}

/// Samples a loop whose blocks take `block_cycles` each, as a cycle counter with this period would.
pub fn sample_loop(block_cycles: &[u64], period: Period, samples: u32, seed: u64) -> Vec<BlockShare> {
    let mut loop_cycles = 0;
    let ends: Vec<u64> = block_cycles
        .iter()
        .map(|cycles| {
            loop_cycles += cycles;
            loop_cycles
        })
        .collect();
    let loop_cycles = loop_cycles.max(1);
    let mut random = fastrand::Rng::with_seed(seed);
    let mut hits = vec![0_u32; ends.len()];
    let mut phase = 0;
    for _ in 0..samples {
        phase = (phase + period.draw(&mut random)) % loop_cycles;
        if let Some(hits) = hits.get_mut(ends.partition_point(|&end| end <= phase)) {
            *hits += 1;
        }
    }
    let share = |(&cycles, hits)| BlockShare {
        true_share: cycles as f64 / loop_cycles as f64,
        sampled_share: f64::from(hits) / f64::from(samples.max(1)),
    };
    block_cycles.iter().zip(hits).map(share).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixed_period_locks_onto_a_loop_and_a_randomised_one_does_not() {
        let blocks = [5, 60, 25, 10];
        let locked = sample_loop(&blocks, Period::fixed(100_000), 20_000, 1);
        assert_eq!(locked[0], BlockShare { true_share: 0.05, sampled_share: 1.0 });
        for seed in 0..5 {
            for block in sample_loop(&blocks, Period::randomised(100_000), 20_000, seed) {
                assert!((block.sampled_share - block.true_share).abs() < 0.015, "{block:?}");
            }
        }
    }
}
