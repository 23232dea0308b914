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
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("source"), functions + &main(calls)).unwrap();
    let script =
        format!("{compiler} -o '{0}/program' '{0}/source' && '{0}/program'", folder.path().display());
    let printed = Run::of(Command::new("sh").args(["-c", &script]));
    assert_eq!(printed.out, expected, "{}", printed.err);
}

#[test]
fn emitted_rust_agrees() {
    let print = |call: &str| format!("println!(\"{{}}\", {call});\n");
    compile_and_compare("rust", "rustc -D warnings", print, |calls| format!("fn main() {{\n{calls}}}\n"));
}

#[test]
fn emitted_c_agrees() {
    let print = |call: &str| format!("printf(\"%llu\\n\", (unsigned long long){call});\n");
    let main = |calls| format!("#include <stdio.h>\nint main(void) {{\n{calls}}}\n");
    compile_and_compare("c", "cc -std=c99 -Wall -Wextra -pedantic -Werror -x c", print, main);
}
