//! `convert`, and the code that it emits.

use crate::*;

/// Hertz; the modulus in seconds; mult, shift, remainder bits and nanoseconds per modulus; the result for [`ticks`].
const VECTORS: [(u64, u64, [u64; 4], u64); 20] = [
    (24_000_000, 1, [715_827_882_666, 34, 24, 699_050_666], 86_400_000_431_977),
    (24_000_000, 10, [44_739_242_666, 30, 27, 5_592_405_333], 86_400_000_509_225),
    (24_000_000, 3_600, [174_762_666, 22, 36, 2_863_311_519_744], 86_400_000_184_785),
    (24_000_000, 31_536_000, [21_333, 9, 49, 23_455_881_555_345_408], 86_398_650_514_366),
    (512_000_000, 1, [33_554_432_000, 34, 28, 524_288_000], 86_400_000_024_111),
    (512_000_000, 10, [2_097_152_000, 30, 32, 8_388_608_000], 86_400_000_024_111),
    (512_000_000, 3_600, [8_192_000, 22, 40, 2_147_483_648_000], 86_400_000_024_111),
    (512_000_000, 31_536_000, [1_000, 9, 53, 17_592_186_044_416_000], 86_400_000_024_111),
    (1_995_311_782, 1, [8_610_117_646, 34, 30, 538_132_352], 86_399_999_863_035),
    (1_995_311_782, 10, [538_132_352, 30, 34, 8_610_117_632], 86_399_999_863_035),
    (1_995_311_782, 3_600, [2_102_079, 22, 42, 2_204_189_589_504], 86_399_979_311_957),
    (1_995_311_782, 31_536_000, [256, 9, 55, 18_014_398_509_481_984], 86_197_468_988_572),
    (2_599_998_971, 1, [6_607_644_608, 34, 31, 825_955_576], 86_399_999_992_344),
    (2_599_998_971, 10, [412_977_788, 30, 34, 6_607_644_608], 86_399_999_992_344),
    (2_599_998_971, 3_600, [1_613_194, 22, 43, 3_383_113_023_488], 86_399_974_050_029),
    (2_599_998_971, 31_536_000, [196, 9, 56, 27_584_547_717_644_288], 85_994_965_970_550),
    (3_333_000_000, 1, [5_154_476_202, 34, 31, 644_309_525], 86_399_999_956_429),
    (3_333_000_000, 10, [322_154_762, 30, 34, 5_154_476_192], 86_399_999_822_332),
    (3_333_000_000, 3_600, [1_258_417, 22, 43, 2_639_091_728_384], 86_399_997_140_392),
    (3_333_000_000, 31_536_000, [153, 9, 56, 21_532_835_718_365_184], 86_053_893_753_689),
];

/// A day and a little.
fn ticks(hz: u64) -> u64 {
    hz * 86_400 + 12_345
}

#[test]
fn the_split_scheme_is_right_to_the_digit() {
    for (hz, modulus, parameters, ns) in VECTORS {
        let found =
            &report(&format!("convert --hz {hz} --modulus {modulus}s --ticks {}", ticks(hz)))["conversion"];
        let keys = ["mult", "shift", "remainder_bits", "ns_per_modulus"];
        assert_eq!(keys.map(|key| found[key].as_u64().unwrap()), parameters);
        assert_eq!(found["ns"], ns.to_string());
    }
}

/// Arguments, ticks and what `convert` makes of them: the vectors, and each other scheme.
fn cases() -> Vec<(String, u64, String)> {
    let split = VECTORS
        .map(|(hz, modulus, _, ns)| (format!("--hz {hz} --modulus {modulus}s"), ticks(hz), ns.to_string()));
    let others = ["single", "per-ms", "kernel", "wide", "float", "exact"].map(|scheme| {
        let (arguments, ticks) = (format!("--hz 2599998971 --scheme {scheme}"), 23_456_789_012);
        let ns = report(&format!("convert {arguments} --ticks {ticks}"))["conversion"]["ns"].clone();
        (arguments, ticks, ns.as_str().unwrap().to_owned())
    });
    split.into_iter().chain(others).collect()
}

/// Builds one program of all the emitted functions, with warnings as errors, and checks what it prints.
fn compile_and_compare(language: &str, compiler: &str, call: fn(&str) -> String, main: fn(String) -> String) {
    let (mut functions, mut calls, mut expected) = (String::new(), String::new(), String::new());
    for (index, (arguments, ticks, ns)) in cases().into_iter().enumerate() {
        let name = format!("case_{index}");
        functions +=
            &run(&format!("convert {arguments} --emit {language}")).out.replace("ticks_to_ns", &name);
        calls += &call(&format!("{name}({ticks})"));
        expected += &format!("{ns}\n");
    }
    assert_eq!(compile_and_run(compiler, &(functions + &main(calls))), expected);
}

const RUST_COMPILER: &str = "rustc -D warnings";
const C_COMPILER: &str = "cc -std=c99 -Wall -Wextra -pedantic -Werror -x c";

fn compile_and_run(compiler: &str, source: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("source"), source).unwrap();
    let script =
        format!("{compiler} -o '{0}/program' '{0}/source' && '{0}/program'", folder.path().display());
    let printed = Run::of(Command::new("sh").args(["-c", &script]));
    assert_eq!(printed.err, "");
    printed.out
}

#[test]
fn emitted_rust_agrees() {
    let print = |call: &str| format!("println!(\"{{}}\", {call});\n");
    compile_and_compare("rust", RUST_COMPILER, print, |calls| format!("fn main() {{\n{calls}}}\n"));
}

#[test]
fn emitted_c_agrees() {
    let print = |call: &str| format!("printf(\"%llu\\n\", (unsigned long long){call});\n");
    let main = |calls| format!("#include <stdio.h>\nint main(void) {{\n{calls}}}\n");
    compile_and_compare("c", C_COMPILER, print, main);
}

/// Prints what the clock makes of each count, whether it refuses 0 Hz, and its time for a sleep beside the system's
/// times for a longer and a shorter stretch.
const RUST_MAIN: &str = r#"
fn main() {
    for [hz, ticks] in [CASES] {
        println!("{}", TickClock::init(hz).unwrap().to_ns(ticks));
    }
    println!("{}", u8::from(TickClock::init(0).is_none()));
    let clock = TickClock::init(TickClock::measure_hz()).unwrap();
    let (outer, start, inner) = (std::time::Instant::now(), TickClock::read(), std::time::Instant::now());
    TickClock::measure_hz();
    let (least, end, most) = (inner.elapsed(), TickClock::read(), outer.elapsed());
    println!("{}\n{}\n{}", least.as_nanos(), clock.to_ns(end - start), most.as_nanos());
}
"#;
const C_MAIN: &str = r#"
#include <stdio.h>
static void print(uint64_t number) { printf("%llu\n", (unsigned long long)number); }
static uint64_t now(void) { uint64_t ticks, ns; tick_clock_sample(&ticks, &ns); return ns; }
int main(void) {
    const uint64_t cases[][2] = {CASES};
    struct tick_clock clock;
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++)
        if (tick_clock_init(&clock, cases[index][0]))
            print(tick_clock_to_ns(&clock, cases[index][1]));
    print(!tick_clock_init(&clock, 0));
    if (!tick_clock_init(&clock, tick_clock_measure_hz())) return 1;
    uint64_t outer = now(), start = tick_clock_read(), inner = now();
    tick_clock_measure_hz();
    uint64_t least = now() - inner, end = tick_clock_read(), most = now() - outer;
    print(least), print(tick_clock_to_ns(&clock, end - start)), print(most);
}
"#;

#[test]
fn emitted_clocks_agree_with_convert_at_any_frequency_and_keep_time() {
    let frequencies = [32_768, 24_000_000, 1_000_000_000, 2_599_998_971, 5_000_000_001];
    for flags in ["--modulus 1h", "--scheme wide"] {
        let converted = |hz| {
            let found = report(&format!("convert {flags} --hz {hz} --ticks {}", ticks(hz)));
            found["conversion"]["ns"].as_str().unwrap().parse::<u64>().unwrap()
        };
        let expected = frequencies.map(converted);
        for (language, compiler, main, [open, close]) in
            [("rust", RUST_COMPILER, RUST_MAIN, ['[', ']']), ("c", C_COMPILER, C_MAIN, ['{', '}'])]
        {
            let cases = frequencies.map(|hz| format!("{open}{hz}, {}{close}", ticks(hz))).join(", ");
            let source =
                run(&format!("convert {flags} --emit {language}-clock")).out + &main.replace("CASES", &cases);
            let printed: Vec<u64> =
                compile_and_run(compiler, &source).lines().map(|line| line.parse().unwrap()).collect();
            let [ref results @ .., refuses_zero, least, timed, most] = printed[..] else {
                panic!("{printed:?}")
            };
            assert_eq!((results, refuses_zero), (&expected[..], 1), "{language} {flags}");
            // A hundredth allows for a frequency that was measured under load, or against a coarse clocksource.
            assert!((least - least / 100..most + most / 100).contains(&timed), "{least} {timed} {most}");
        }
    }
}

#[test]
fn a_whole_clock_refuses_what_needs_a_known_frequency() {
    for (flags, cause) in [("--hz 1GHz", "--hz makes no sense"), ("--scheme kernel", "not kernel")] {
        let refused = run(&format!("convert {flags} --emit c-clock"));
        assert!(refused.out.is_empty() && refused.err.contains(cause), "{}", refused.err);
    }
}

#[test]
fn the_text_keeps_every_digit_of_a_frequency_and_says_each_figure_once() {
    let text = run("convert --hz 2599998971").out;
    assert!(text.starts_with("At 2,599,998,971 Hz, split"), "{text}");
    assert!(text.contains("6607644608 per 2^34 ticks") && !text.contains(" ns)"), "{text}");
    let text = run("convert --hz 24MHz --modulus 8h").out.replace('\n', " ");
    assert!(text.starts_with("At 24 MHz, split is off by 15.3 ns a second"), "{text}");
    assert!(text.contains("Nothing was calibrated") && text.contains("errs least: 0.0149 ns"), "{text}");
}

#[test]
fn a_c_clock_compiles_cleanly_twice_after_other_headers_and_as_cpp() {
    let main = "int main(void) { struct tick_clock clock; return !tick_clock_init(&clock, tick_clock_measure_hz()); }\n";
    for scheme in ["split", "wide"] {
        let clock = run(&format!("convert --scheme {scheme} --emit c-clock")).out;
        for language in ["-std=c99 -x c", "-std=c11 -x c", "-std=gnu17 -x c", "-std=c++17 -x c++"] {
            let compiler = format!("cc -O2 -Wall -Wextra -pedantic -Werror {language}");
            compile_and_run(&compiler, &format!("#include <stdio.h>\n{clock}{clock}{main}"));
        }
    }
}

#[test]
fn a_given_pair_is_audited() {
    // Linux's pair for a 19.2 MHz timer: 2^24 * 10^9 / 19.2e6 is a third more than this mult.
    let found = &report("convert --hz 19.2MHz --mult 873813333 --shift 24")["conversion"];
    assert_eq!(found["error_ns_per_second"], -19.2e6 / 3.0 / 16_777_216.0);
    assert_eq!(found["overflow_after_s"].as_f64().map(f64::round), Some(1_100.0));
    assert_eq!((&found["ns"], &found["modulus_ns"]), (&"999999999".into(), &Value::Null));
    for (flags, said) in [
        ("--hz 19.2MHz --mult 0x34155555 --shift 24", "No other mult does better"),
        ("--hz 19.2MHz --mult 873813334 --shift 24", "mult would be 873813333"),
        ("--hz 24MHz --mult 873813333 --shift 24", "It suits 19.2 MHz"),
        ("--hz 19.2MHz --mult 873813334 --shift 24 --emit c", "(ticks * UINT64_C(873813334)) >> 24"),
    ] {
        let text = run(&format!("convert {flags}")).out.replace('\n', " ");
        assert!(text.contains(said), "{text}");
    }
    for (flags, cause) in [
        ("--mult 5", "--shift"),
        ("--mult 0 --shift 1", "every result 0"),
        ("--mult 5 --shift 64", "cannot be shifted by 64"),
        ("--mult 5 --shift 1 --scheme split", "not with split"),
        ("--mult 4294967296 --shift 32 --scheme kernel", "32 bits"),
    ] {
        run(&format!("convert --hz 1GHz {flags}")).assert_refused(64, cause);
    }
}

#[test]
fn an_assumed_frequency_is_held_against_the_measured_one() {
    let assuming = |hz: &str| report(&format!("calibrate --simulate true-time --assumed-hz {hz}"));
    let (near, far) = (assuming("2.501GHz"), assuming("2.4GHz"));
    assert_eq!((&near["verdict"], &far["verdict"]), (&"pass".into(), &"warn".into()));
    assert!(near["summary"].as_str().unwrap().contains("400 ppm slow"), "{near}");
    assert!(finding(&near, "wrong-rate").is_none() && finding(&far, "wrong-rate").is_some());
    // 2.5 GHz is a twenty-fourth above 2.4 GHz, which is an hour a day.
    let in_a_day = far["calibration"]["assumed"]["error_ns_per_day"].as_f64().unwrap();
    assert!((in_a_day / 3_600e9 - 1.0).abs() < 1e-3, "{in_a_day}");
}
