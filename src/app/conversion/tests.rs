use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::solve::{Unsolvable, solve};
use crate::counter::conversion::*;
use crate::counter::units::Nanos;
use crate::counter::units::SECOND;
use crate::counter::units::{DAY, HOUR, MICROSECOND, YEAR};

fn split(hz: u64, modulus: Nanos) -> Converter {
    Converter::new(Scheme::Split, hz, modulus, None).unwrap()
}

#[test]
fn the_published_results() {
    let yearly = split(3_333_000_000, YEAR);
    assert_eq!(yearly.formula.mult_and_shift(), Some((153, 9)));
    assert_eq!(yearly.convert(yearly.ticks_in(YEAR).unwrap()), Some(YEAR as u64 - 126_328_781_250_000));

    let hourly = split(3_333_000_000, HOUR);
    assert_eq!(hourly.formula.mult_and_shift(), Some((1_258_417, 22)));
    assert_eq!(hourly.error_after(HOUR), Some(-119_305.0));

    // 971 of 2,599,998,971 ticks go missing from the frequency; the multiplier's rounding takes a little back.
    let per_ms = Converter::new(Scheme::PerMs, 2_599_998_971, SECOND, None).unwrap();
    let rounding = split(2_599_998_000, SECOND).error_ppb();
    assert_eq!(format!("{:.1}", per_ms.error_ppb() - rounding), "373.5");
}

#[test]
fn the_kernel_scheme_gives_what_linux_gives_a_24_mhz_timer() {
    let converter = Converter::new(Scheme::Kernel, 24_000_000, 600 * SECOND, None).unwrap();
    assert_eq!(converter.formula.mult_and_shift(), Some((0x29aa_aaab, 24)));
}

#[test]
fn the_wide_scheme_turns_whole_seconds_into_whole_seconds() {
    for hz in [24_000_000, 2_599_998_971] {
        let converter = Converter::new(Scheme::Wide, hz, SECOND, None).unwrap();
        assert_eq!([SECOND, YEAR].map(|interval| converter.error_after(interval)), [Some(0.0); 2]);
    }
}

#[test]
fn impossible_parameters_are_refused_with_the_reason() {
    let refusal = |hz, modulus, shift| Converter::new(Scheme::Split, hz, modulus, shift).unwrap_err();
    assert_eq!(
        refusal(2_000_000_000, 10 * SECOND, Some(40)),
        Refusal::ShiftTooLarge { asked: 40, largest: 30 }
    );
    assert_eq!(refusal(2_000_000_000, SECOND, Some(0)), Refusal::ShiftTooSmall(0));
    assert_eq!(refusal(5_000_000_000, 200 * YEAR, None), ConversionError::ModulusTooLong.into());
    assert_eq!(refusal(24_000_000, 10, None), ConversionError::ModulusTooShort.into());
    assert_eq!(refusal(0, SECOND, None), ConversionError::FrequencyTooLow.into());
}

#[test]
fn the_solver_takes_the_cheapest_scheme_that_will_do() {
    let scheme = |range, tolerated| solve(24_000_000, range, tolerated, None).map(|found| found.scheme);
    assert_eq!(scheme(SECOND, 2), Ok(Scheme::Single));
    assert_eq!(scheme(30 * DAY, 1_000 * MICROSECOND), Ok(Scheme::Split));
    assert_eq!(scheme(30 * DAY, 2), Ok(Scheme::Wide));
    assert!(matches!(solve(24_000_000, 30 * DAY, 2, Some(Scheme::Split)), Err(Unsolvable::TooStrict { .. })));
    assert_eq!(solve(5_000_000_000, 200 * YEAR, DAY, None), Err(Unsolvable::TooLong(200 * YEAR)));
}

/// Every magnitude is as likely as any other.
fn any_size() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64_u32).prop_map(|(value, shift)| value >> shift)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn results_stay_within_the_stated_error_of_exact_division(
        scheme in proptest::sample::select(&Scheme::ALL[..]),
        hz in prop_oneof![any_size(), 1_000_000..6_000_000_000_u64],
        modulus in any_size(),
        shift in proptest::option::weighted(0.2, 0..70_u32),
        interval in any_size(),
    ) {
        let interval = (interval >> 1) as Nanos;
        if let Ok(converter) = Converter::new(scheme, hz, (modulus >> 1) as Nanos, shift) {
            let last = converter.last_ticks();
            prop_assert!(converter.convert(last).is_some());
            prop_assert!(last == u64::MAX || converter.convert(last + 1).is_none());
            if let (Some(ticks), Some(worst)) = (converter.ticks_in(interval), converter.worst_error(interval)) {
                let nanos = converter.convert(ticks).unwrap();
                let exact = u128::from(ticks) * 1_000_000_000 / u128::from(hz);
                prop_assert!(exact.abs_diff(nanos.into()) as f64 <= worst * (1.0 + 1e-12));
                prop_assert!(converter.convert(ticks.saturating_sub(1)).unwrap() <= nanos, "time went back");
            }
        }
    }
}
