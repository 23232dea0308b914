//! Recordings of a small program whose every figure is known.

use proptest::prelude::*;

use super::assert_well_formed;
use crate::app::cpi::image::Image;
use crate::app::cpi::{Function, Method, Profile, import, parse_script};

const CODE_OFFSET: u64 = 0x100;
const X86_64: u16 = 62;
const AARCH64: u16 = 183;
const FIXED: u16 = 2;
const RELOCATABLE: u16 = 3;

/// `outer` at 0x1100 calls `inner` at 0x1110 for ever, and skips a `nop` on the way back.
const CODE: &[u8] = &[
    0x48, 0xff, 0xc0, // 1100 inc rax
    0xe8, 0x08, 0, 0, 0, // 1103 call 1110
    0x74, 0x01, // 1108 je 110b
    0x90, // 110a nop
    0xeb, 0xf3, // 110b jmp 1100
    0xcc, 0xcc, 0xcc, // padding
    0x48, 0xf7, 0xf1, // 1110 div rcx
    0x90, // 1113 nop
    0xc3, // 1114 ret
];
/// The taken branches of one round, newest first, each with the cycles of the run that it ends.
const ROUND: [(u64, u64, u16); 4] =
    [(0x110b, 0x1100, 1), (0x1108, 0x110b, 1), (0x1114, 0x1108, 30), (0x1103, 0x1110, 2)];

/// An ELF file with one segment of code at 0x1100, and a symbol table.
fn elf(kind: u16, machine: u16, code: &[u8]) -> Vec<u8> {
    let fields = |fields: &[(u64, usize)]| -> Vec<u8> {
        fields.iter().flat_map(|&(value, size)| value.to_le_bytes().into_iter().take(size)).collect()
    };
    let names = b"\0outer\0_ZN4math5innerEv\0";
    let symbol = |name, address, size| fields(&[(name, 4), (0x12, 2), (1, 2), (address, 8), (size, 8)]);
    let symbols = [vec![0; 24], symbol(1, 0x1100, 13), symbol(7, 0x1110, 5)].concat();
    let section = |kind, offset, size: usize, link| {
        fields(&[
            (0, 4),
            (kind, 4),
            (0, 8),
            (0, 8),
            (offset, 8),
            (size as u64, 8),
            (link, 8),
            (8, 8),
            (24, 8),
        ])
    };
    let sections =
        [vec![0; 64], section(3, 0x200, names.len(), 0), section(2, 0x240, symbols.len(), 1)].concat();
    let header = [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
        fields(&[(kind.into(), 2), (machine.into(), 2), (1, 4), (0x1100, 8), (64, 8), (0x300, 8), (0, 4)]),
        fields(&[(64, 2), (56, 2), (1, 2), (64, 2), (3, 2), (1, 2)]),
        fields(&[(1, 4), (5, 4), (CODE_OFFSET, 8), (0x1100, 8), (0x1100, 8)]),
        fields(&[(code.len() as u64, 8), (code.len() as u64, 8), (0x1000, 8)]),
    ];
    let mut file = header.concat();
    for (offset, part) in
        [(CODE_OFFSET as usize, code), (0x200, names), (0x240, &symbols), (0x300, &sections)]
    {
        file.resize(offset, 0);
        file.extend(part);
    }
    file
}

/// Two rounds and one entry more, which make eight runs.
fn stack(bias: u64, timed: bool) -> String {
    let entry = |&(from, to, cycles): &(u64, u64, u16)| {
        format!(" {:#x}/{:#x}/P/-/-/{}/", from + bias, to + bias, if timed { cycles } else { 0 })
    };
    ROUND.iter().cycle().take(9).map(entry).collect()
}

fn imported(text: &str, binary: Option<Vec<u8>>) -> Result<Profile, String> {
    let mut script = parse_script(text.lines())?;
    if let Some(binary) = binary {
        import::attach(&mut script, "/build/app", Image::parse(&binary)?)?;
    }
    import::profile(&script, "test").inspect(assert_well_formed)
}

fn function<'a>(profile: &'a Profile, name: &str) -> &'a Function {
    profile.functions.iter().find(|function| function.name == name).unwrap()
}

fn assert_close(found: Option<f64>, wanted: f64) {
    assert!((found.unwrap() - wanted).abs() < 1e-9 * wanted, "{found:?} is not {wanted}");
}

/// 10,000 rounds. Interrupts report the instruction after the slow one, even across a call.
pub fn known_profile() -> Profile {
    let text = format!("7 400 r20c4:u: 1100{}\n", stack(0, false)).repeat(100)
        + &"7 1000 cycles:u: 1113\n".repeat(300)
        + &"7 1000 cycles:u: 1110\n".repeat(40);
    imported(&text, Some(elf(FIXED, X86_64, CODE))).unwrap()
}

#[test]
fn stacks_and_cycle_samples_give_cpi_for_functions_blocks_and_instructions() {
    let profile = known_profile();
    assert_eq!(profile.method, Method::BranchStacks);
    assert_close(profile.total.instructions, 70_000.0);
    assert_close(profile.total.cpi, 34.0 / 7.0);

    let [inner, outer] = &profile.functions[..] else { panic!("{:?}", profile.functions) };
    assert_eq!((&*inner.name, &*inner.module), ("math::inner()", "app"));
    assert_close(inner.figures.cpi, 10.0);
    assert!(inner.figures.cpi_low < Some(10.0) && Some(10.0) < inner.figures.cpi_high);
    let [division, idle, _] = &inner.blocks[0].code[..] else { panic!("{:?}", inner.blocks) };
    assert_eq!(division.text, "div rcx");
    assert_close(division.figures.cpi, 30.0);
    assert!(idle.figures.cpi.is_none() && idle.figures.cpi_high.unwrap() < 1.0);

    let blocks: Vec<_> = outer.blocks.iter().map(|block| (&*block.address, block.executions)).collect();
    assert_eq!(blocks, ["0x1100", "0x1108", "0x110b"].map(|address| (address, Some(10_000.0))));
    assert_close(outer.blocks[0].code[1].figures.cpi, 4.0);
}

#[test]
fn a_relocated_program_is_found_by_its_mapping_or_by_its_branches() {
    let bias = 0x55aa_0000_0000;
    let samples = format!("7 7 cycles: {:x}{}\n", bias + 0x1100, stack(bias, true));
    let mapping =
        format!("PERF_RECORD_MMAP2 7/7: [{:#x}(0x1000) @ 0 fe:00 1 0]: r-xp /opt/app\n", bias + 0x1000);
    for text in [mapping.clone() + &samples, mapping.replace("/app", "/renamed") + &samples, samples] {
        let profile = imported(&text, Some(elf(RELOCATABLE, X86_64, CODE))).unwrap();
        assert_eq!(profile.method, Method::TimedBranches);
        assert_close(function(&profile, "math::inner()").figures.cpi, 10.0);
        assert_close(function(&profile, "outer").figures.cpi, 1.0);
    }
}

#[test]
fn plain_samples_are_named_as_biased_and_spread_over_their_block() {
    let text = "7 900 cycles:pp: 1110\n7 300 instructions: 1113\n".repeat(60);
    let profile = imported(&text, Some(elf(FIXED, X86_64, CODE))).unwrap();
    assert!(profile.method.description().contains("biased"));
    let block = &profile.functions[0].blocks[0];
    assert_close(block.executions, 6000.0);
    assert_close(block.code[0].figures.cpi, 9.0);
}

#[test]
fn without_the_program_there_are_runs_and_no_invented_figures() {
    let profile = imported(&format!("1100{}", stack(0, false)), None).unwrap();
    assert_eq!((profile.method, profile.functions.len(), profile.total.cpi), (Method::CountsOnly, 0, None));
    assert_eq!(
        (&*profile.runs[0].start, &*profile.runs[0].end, profile.runs[0].times_seen),
        ("0x1100", "0x1103", 2)
    );
    assert!(profile.unmeasured["functions"].contains("--binary"));
    assert!(!profile.is_conclusive());
}

#[test]
fn untimed_stacks_sampled_on_cycles_give_no_cpi() {
    let text = format!("7 1000 cycles: 1113{}", stack(0, false));
    let profile = imported(&text, Some(elf(FIXED, X86_64, CODE))).unwrap();
    assert_eq!((profile.method, profile.functions[0].figures.cpi), (Method::TimeOnly, None));
}

#[test]
fn the_recordings_own_names_serve_when_there_is_no_program() {
    let profile = imported("app 7 1.5: 250000 cpu-clock: 1113 \x1b[31mwork+0x3 (/opt/app)", None).unwrap();
    assert_eq!(
        (&*profile.functions[0].name, profile.functions[0].figures.time_ns),
        ("work", Some(250_000.0))
    );
}

#[test]
fn other_architectures_get_functions_and_say_why_not_blocks() {
    let text = "1100 0x1108/0x1100/P/-/-/6/ 0x1108/0x1100/P/-/-/6/";
    let profile = imported(text, Some(elf(FIXED, AARCH64, &[0; 24]))).unwrap();
    assert_close(function(&profile, "outer").figures.cpi, 2.0);
    assert!(profile.unmeasured["blocks"].contains("x86"));
}

fn with_program(text: &str) -> Profile {
    imported(text, Some(elf(FIXED, X86_64, CODE))).unwrap()
}

fn has_note(profile: &Profile, words: &str) -> bool {
    profile.notes.iter().any(|note| note.contains(words))
}

#[test]
fn a_pid_is_no_period_and_without_periods_there_are_no_totals() {
    let text = |number: &str| format!("{number} cycles:u: 1113 inner\n{number} instructions:u: 1113 inner\n");
    for pid in ["  977", "28411", "2841100"] {
        for profile in [imported(&text(pid), None).unwrap(), with_program(&text(pid))] {
            assert_eq!((profile.total.cycles, profile.total.instructions), (None, None));
            assert!(profile.unmeasured["cycles"].contains("Without periods"));
            assert_eq!(profile.functions[0].figures.time_share, Some(1.0));
        }
    }
    let timer = imported("  977 cpu-clock: 1113 inner", None).unwrap();
    assert!(timer.total.time_ns.is_none() && has_note(&timer, "Without periods"));
    assert_eq!(with_program(&text("     28411")).total.cycles, Some(28_411.0));
}

#[test]
fn a_run_longer_than_any_straight_line_is_dropped_and_counted() {
    let sound = "1100 0x1103/0x1110/P/-/-/2/ 0x110b/0x1100/P/-/-/1/\n";
    let overlong = "1100 0x7f0000001000/0x1100/P/-/-/9/ 0x110b/0x1100/P/-/-/1/\n\
                    1100 0x31100/0x1100/P/-/-/9/ 0x0/0x1100/-/-/-/0/\n";
    let text = sound.repeat(3) + overlong;
    for profile in [imported(&text, None).unwrap(), with_program(&text)] {
        let [run] = &profile.runs[..] else { panic!("{:?}", profile.runs) };
        assert_eq!((&*run.end, run.times_seen, run.share), ("0x1103", 3, 1.0));
        assert!(has_note(&profile, "Dropped 2 of 5 runs"), "{:?}", profile.notes);
    }
}

#[test]
fn stacks_of_symbols_leave_the_function_and_say_what_to_print() {
    let line = "app 31 2.5: 700 cycles: 1113 inner+0x3 outer+0x3/inner+0x0/P/-/-/2/CALL/-  main+0x9/outer+0x0/M/-/-/8/\n";
    let profile = imported(&line.repeat(3), None).unwrap();
    assert_eq!((&*profile.functions[0].name, profile.total.cycles), ("inner", Some(2100.0)));
    assert!(has_note(&profile, "3 branch stacks") && has_note(&profile, "Print `brstack`"));
}

#[test]
fn rc4_sets_the_scale_on_amd_only() {
    let recording = |header: &str, timed| {
        with_program(&format!("{header}\n7 400 rc4:u: 1100{}\n7 1400 cycles:u: 1113", stack(0, timed)))
    };
    let amd = recording("# cpuid : AuthenticAMD,25,1,1", false);
    assert_eq!((amd.total.cpi, &amd.notes[..]), (Some(2.0), &[][..]));
    let unnamed = recording("", false);
    assert!(unnamed.total.cpi == Some(2.0) && has_note(&unnamed, "taken for AMD's"));
    for intel in [recording("# cpuid : GenuineIntel-6-3F-2", false), recording("", true)] {
        assert!(intel.method != Method::BranchStacks && has_note(&intel, "on AMD only"), "{intel:?}");
    }
}

#[test]
fn the_header_tells_whether_cycles_with_p_were_precise() {
    let header = |precision: &str| {
        format!("# event : name = cycles:P, , id = {{ 5, 6 }}, size = 136, {precision}sample_id_all = 1\n")
    };
    for (header, hottest, is_assumed) in [
        (header("precise_ip = 3, "), "nop", false),
        (header(""), "div rcx", false),
        (String::new(), "div rcx", true),
    ] {
        let profile = with_program(&(header + "7 900 cycles:P: 1113"));
        let code = &profile.functions[0].blocks[0].code;
        assert_eq!(code.iter().find(|it| it.figures.time_share == Some(1.0)).unwrap().text, hottest);
        assert_eq!(has_note(&profile, "fallen back"), is_assumed);
    }
}

#[test]
fn cycles_of_a_kind_of_core_without_counts_do_not_inflate_the_cpi() {
    let stack = stack(0, false);
    let large = format!("7 400 r20c4:u: 1100{stack}\n7 1400 cpu_core/cycles/u: 1113\n");
    let lopsided = with_program(&format!("{large}7 4200 cpu_atom/cycles/u: 1113\n"));
    assert!(lopsided.total.cpi == Some(2.0) && has_note(&lopsided, "Samples on cpu_atom are left out"));

    let small =
        format!("7 400 cpu_atom/br_inst_retired.near_taken/u: 1100{stack}\n7 4200 cpu_atom/cycles/u: 1113");
    let whole = with_program(&(large + &small));
    assert_eq!((whole.total.cpi, &whole.notes[..]), (Some(4.0), &[][..]));
}

#[test]
fn the_wrong_program_is_refused() {
    let refusal = |bias, binary| imported(&stack(bias, false), Some(binary)).unwrap_err();
    assert!(refusal(0, elf(FIXED, X86_64, &[0xc3, 0xb8].repeat(12))).contains("not the build"));
    // Without branch stacks: samples at every byte, in code whose instructions are five bytes long.
    let samples: String = (0x1100..0x1110).map(|address| format!("7 100 cycles:u: {address:x}\n")).collect();
    let with_code = |code: &[u8]| imported(&samples, Some(elf(FIXED, X86_64, code)));
    assert!(with_code(&[0xb8; 24]).unwrap_err().contains("not the build") && with_code(&[0x90; 24]).is_ok());
    assert!(refusal(0x4000, elf(FIXED, X86_64, CODE)).contains("no recorded address"));
    assert!(refusal(0x4000, elf(RELOCATABLE, X86_64, &[0x90; 24])).contains("--show-mmap-events"));
    assert!(refusal(0, b"#!/bin/sh".to_vec()).contains("not an ELF"));
    assert!(refusal(0, elf(FIXED, X86_64, CODE)[..0x104].to_vec()).contains("damaged"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_input_gives_an_error_or_a_well_formed_profile(
        in_text in prop::collection::vec((any::<prop::sample::Index>(), "[0-9a-fx/:() \n]|ffffffffffffffff"), 0..6),
        in_binary in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..6),
    ) {
        let mut text = format!(
            "PERF_RECORD_MMAP 7/7: [0x1000(0x1000) @ 0]: x /opt/app\n7 40 r20c4: 1100{}\n7 90 cycles: 1113\n",
            stack(0, true)
        );
        for (at, piece) in in_text {
            text.insert_str(at.index(text.len()), &piece);
        }
        let mut binary = elf(FIXED, X86_64, CODE);
        for (at, byte) in in_binary {
            *at.get_mut(&mut binary) = byte;
        }
        if let Err(reason) = imported(&text, Some(binary)) {
            prop_assert!(!reason.is_empty());
        }
    }
}
