use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::audit::Pair;
use super::request::{Goal, Request};
use super::solve::{Unsolvable, best, solve};
use super::trade_off::{AtShift, ProductBits};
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

#[test]
fn the_solver_uses_all_the_room_that_the_kernels_rule_leaves() {
    let found = solve(19_200_000, HOUR, 10 * MICROSECOND, Some(Scheme::Kernel)).unwrap();
    assert_eq!((found.modulus, found.formula.mult_and_shift()), (HOUR / 2, Some((218_453_333, 22))));
    assert_eq!(found.worst_error(HOUR).map(f64::round), Some(5_494.0));
}

#[test]
fn a_shift_is_refused_for_the_limit_that_it_passes() {
    for (scheme, hz, modulus, shift, limit) in [
        (Scheme::Kernel, 19_200_000, SECOND, 27, "more than the 32 bits"),
        (Scheme::Kernel, 19_200_000, HOUR, 22, "Linux's rule"),
        (Scheme::Kernel, 19_200_000, HOUR, 23, "would overflow the product"),
        (Scheme::Kernel, 4_000_000_000, SECOND, 33, "above the 32"),
        (Scheme::Wide, 24_000_000, SECOND, 60, "more than the 64 bits"),
        (Scheme::Split, 2_000_000_000, SECOND, 40, "would overflow the product"),
    ] {
        let goal = Goal::Parameters { modulus, shift: Some(shift) };
        let refusal = Request { hz, scheme: Some(scheme), goal }.converter().unwrap_err().to_string();
        assert!(refusal.contains(limit), "{refusal}");
    }
}

/// The least worst error over `range` of every shift, and of every size of block for a scheme that has blocks.
/// The constants are worked out here, and not by the scheme's own rule.
fn least_error_by_search(scheme: Scheme, hz: u64, range: Nanos) -> Option<f64> {
    let at = |(shift, remainder_bits): (u32, u32)| {
        let mult = u64::try_from(multiplier(scheme, hz, shift)).ok().filter(|&mult| mult > 0)?;
        let formula = match scheme {
            Scheme::Wide => Formula::Wide { mult, shift },
            Scheme::Single if shift < 64 => Formula::Single { mult, shift },
            Scheme::Kernel if shift <= 32 && mult <= u32::MAX.into() => Formula::Single { mult, shift },
            Scheme::Split
                if shift < 64 && (1_u128 << remainder_bits) * 1_000_000_000 / u128::from(hz) < 1 << 62 =>
            {
                let ns_per_modulus = mult.checked_mul(1 << remainder_bits)? >> shift;
                Formula::Split { mult, shift, remainder_bits, ns_per_modulus }
            }
            _ => return None,
        };
        Converter { scheme, hz, modulus: range, formula }.worst_error(range)
    };
    let blocks = if scheme == Scheme::Split { 0..64 } else { 0..1 };
    (0..=64).flat_map(|shift| blocks.clone().map(move |bits| (shift, bits))).filter_map(at).reduce(f64::min)
}

/// Every magnitude is as likely as any other.
fn any_size() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64_u32).prop_map(|(value, shift)| value >> shift)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_audit_agrees_with_exact_arithmetic(
        is_wide in any::<bool>(),
        hz in prop_oneof![1..30_000_000_u64, 1_000_000..6_000_000_000_u64],
        any_mult in proptest::option::of(any_size()),
        shift in 0..64_u32,
        ticks in any_size(),
    ) {
        let ideal = ((1_000_000_000_u128 << shift) / u128::from(hz)) as u64;
        let (mult, scheme) = (any_mult.unwrap_or(ideal).max(1), if is_wide { Scheme::Wide } else { Scheme::Single });
        let audited = Pair { mult, shift }.converter(scheme, hz).unwrap();
        let product = |ticks: u128| ticks * u128::from(mult);
        let fits = |ticks: u128| product(ticks) >> if is_wide { shift } else { 0 } <= u64::MAX.into();
        let last = u128::from(audited.last_ticks());
        prop_assert!(fits(last) && (last == u64::MAX.into() || !fits(last + 1)));

        let is_near = |figure: f64, numerator: i128, denominator: f64| {
            (figure - numerator as f64 / denominator).abs() <= 1e-12 * figure.abs()
        };
        let in_a_second = product(hz.into()) as i128 - (1_000_000_000_i128 << shift);
        prop_assert!(is_near(audited.error_ppb(), in_a_second, 2_f64.powi(shift as i32)));
        prop_assert_eq!(audited.error_at(ticks).is_some(), fits(ticks.into()));
        if let Some(error) = audited.error_at(ticks) {
            let result = (product(ticks.into()) >> shift) as i128;
            prop_assert!(is_near(error, result * i128::from(hz) - i128::from(ticks) * 1_000_000_000, hz as f64));
        }
    }

    #[test]
    fn a_converter_lies_on_its_chart_and_fills_no_more_bits_than_it_has(
        scheme in proptest::sample::select(&[Scheme::Split, Scheme::PerMs, Scheme::Single, Scheme::Kernel][..]),
        hz in 1_000_000..6_000_000_000_u64,
        modulus in proptest::sample::select(&super::solve::ROUND_MODULI[..]),
        shift in 0..50_u32,
    ) {
        if let Ok(converter) = Converter::new(scheme, hz, modulus, Some(shift)) {
            let (own, on_line) = (AtShift::of(&converter).unwrap(), AtShift::instead(&converter, shift).unwrap());
            prop_assert!((own.error_ppb - on_line.error_ppb).abs() <= 1e-12 * own.error_ppb);
            let mult = multiplier(scheme, hz, shift);
            prop_assert!(ProductBits::of(&converter, mult, modulus).in_all() <= 64);
        }
    }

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

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_shift_does_better_than_the_solver(
        scheme in proptest::sample::select(&[Scheme::Single, Scheme::Kernel, Scheme::Wide, Scheme::Split][..]),
        hz in prop_oneof![1_000..30_000_000_u64, 1_000_000..6_000_000_000_u64],
        range in any_size().prop_map(|size| (size >> 1) as Nanos % (50 * YEAR) + 1_000_000),
    ) {
        let (found, least) = (best(scheme, hz, range), least_error_by_search(scheme, hz, range));
        prop_assert_eq!(found.map(|(_, error)| error), least);
        if let Some((found, error)) = found {
            // Its modulus and its shift, given as flags, make the same converter.
            prop_assert_eq!(Converter::new(scheme, hz, found.modulus, found.unusual_shift()), Ok(found));
            prop_assert!(solve(hz, range, (error * (1.0 + 1e-12)).ceil() as Nanos, Some(scheme)).is_ok());
        }
    }
}
