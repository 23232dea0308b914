//! The Conversion screen. tests/explorer holds its figures equal to the command's.

use super::*;

fn on_conversion() -> Rig {
    let mut rig = Rig::new(script::classroom(), SECOND);
    rig.press("5");
    rig
}

#[test]
fn typed_values_change_the_conversion_at_once() {
    let mut rig = on_conversion();
    for (keys, shown) in [
        ("t3.333 GHz\nt1h\n", "1258417"),
        ("k", "the largest that fits is 22"),
        ("jj", "629208"),
        ("t24MHz\nt10s\ntauto\n", "5592405333 per 2^27 ticks"),
        ("t8h\n", "A modulus of 30 s errs least"),
        ("t30d within 1us\n", "wide at 24,000,000 Hz"),
        ("\n", "each at its best for 30 d"),
        ("c", "clockscope convert --hz 24000000 --range 30d --max-error 1us --emit rust"),
        ("\nt2,600GHz\n", "ambiguous"),
    ] {
        rig.press(keys);
        rig.shows(shown);
    }
}

#[test]
fn a_shift_that_overflows_shows_the_wrapped_result_beside_the_true_one() {
    let mut rig = on_conversion();
    rig.press("t1GHz\ntsingle\nt1s\nt40\n");
    // The product wraps every 2^24 ticks, and 10^9 mod 2^24 is 10,144,256.
    assert!(rig.text().lines().any(|line| line.contains("1,000,000,000") && line.contains("10,144,256")));
}

#[test]
fn the_measured_frequency_is_held_from_the_first_experiment_until_it_is_let_go() {
    let mut scenario = script::classroom();
    scenario.faults.push("all:miscalibrated=200ppm@2s".parse().unwrap());
    let mut rig = Rig::new(scenario, SECOND);
    let hz = |rig: &Rig| rig.state.workbench.request(&rig.state.snapshot).unwrap().hz;
    rig.press("5l");
    let held = hz(&rig);
    rig.wait(3 * SECOND);
    assert_eq!(hz(&rig), held);
    rig.shows("measured and held");
    rig.press("a");
    assert_ne!(hz(&rig), held);
}

#[test]
fn a_key_shows_what_it_changed_and_a_shift_set_by_hand_stays() {
    let mut rig = on_conversion();
    for (keys, shown) in [
        ("t2.6GHz\n", "was at 2,000,000,000 Hz"),
        ("", "mult 29 + ticks 34 = 63 of 64 bits"),
        ("j", "29, by hand was 30"),
        ("", "206488812 was 412977624"),
        ("h", "5 s was 10 s"),
        ("", "29, by hand"),
        ("llll", "The bit shift was set by hand"),
        ("", "66 of 64 bits"),
        ("tauto\n", "26 was 29"),
    ] {
        rig.press(keys);
        rig.shows(shown);
    }
}

#[test]
fn a_typed_mult_is_audited_and_a_bare_number_is_not_taken_for_a_frequency() {
    let mut rig = on_conversion();
    rig.press("t19.2MHz\nt873813334\n");
    rig.shows("put mult before it");
    rig.key(KeyCode::Esc);
    for (keys, shown) in [
        ("tmult 873813334\n", "--hz 19200000 --mult 873813334 --shift 24"),
        ("", "0.763 ns"),
        ("t25\n", "It suits 38.4 MHz"),
        ("tmult: 0x34155555, shift: 24\n", "--mult 873813333 --shift 24"),
    ] {
        rig.press(keys);
        rig.shows(shown);
    }
}
