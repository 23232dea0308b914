//! The spread of the differences between ordered reads.

use crate::app::diagnosis::observation::GapHistogram;

/// As many as half of a wide chart has room for.
pub const BINS: usize = 48;
/// The bins are sized to hold this share of the differences. The rest are a long tail of interruptions.
const SHARE_SHOWN: f64 = 0.95;

/// `None` without any difference.
pub fn of(mut differences: Vec<i64>) -> Option<GapHistogram> {
    differences.sort_unstable();
    let least = *differences.first()?;
    let shown = differences[(SHARE_SHOWN * (differences.len() - 1) as f64) as usize].abs_diff(least);
    let ticks_per_bin = u32::try_from(shown / (BINS as u64 - 1) + 1).unwrap_or(u32::MAX);
    let mut counts = vec![0; BINS];
    for difference in differences {
        counts[(difference.abs_diff(least) / u64::from(ticks_per_bin)).min(BINS as u64 - 1) as usize] += 1;
    }
    Some(GapHistogram { least, ticks_per_bin, counts })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_goes_into_the_last_bin_and_leaves_the_others_narrow() {
        let found = of((-40..54).chain([9_000_000]).collect()).unwrap();
        assert_eq!((found.least, found.ticks_per_bin), (-40, 2));
        assert_eq!((found.counts[0], found.counts[BINS - 1], found.counts.iter().sum::<u32>()), (2, 1, 95));
    }
}
