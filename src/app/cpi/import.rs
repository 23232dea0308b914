//! A profile from a recording made elsewhere. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use super::analysis::analyse;
use super::attribution::{self, Walk};
use super::decode::Flow;
use super::event::Trigger;
use super::image::Image;
use super::layout::{Layout, UNKNOWN, VirtualAddress, file_name};
use super::profile::{Method, Profile, Subject, Total};
use super::samples::{Counts, ProfileInput, Stacks, Time};
use super::script::{ADVISED_COMMAND, RawC4, Script, SkippedLine};
use crate::app::base::collect::InsertAll;
use crate::app::base::show;
use crate::app::base::sys::maps::Mapping;
use crate::input::text;

/// A load address is a whole number of pages, so it leaves these bits of an address alone.
const PAGE_MASK: u64 = 0xfff;
/// Distinct branches that must agree on a load address, since one or two can by chance.
const FEWEST_MATCHING_BRANCHES: usize = 3;
/// Interrupts spoil a few runs in a hundred; another build of a program spoils most.
const MOST_IMPOSSIBLE_SHARE: f64 = 0.25;
/// Data among the code can put the decoder out of step for an instruction or two.
const FEWEST_IMPOSSIBLE_ADDRESSES: usize = 3;
const NO_PERIODS: &str =
    "Without periods there are no totals: add `period` to the fields of `perf script -F`.";

/// Puts a program or library where the recording had it, or says why it is not the one recorded.
pub fn attach(script: &mut Script, path: &str, image: Image) -> Result<(), String> {
    let is_named = |module: &usize| script.layout.modules[*module].name() == file_name(path);
    let mut modules: BTreeSet<usize> = (0..script.layout.modules.len()).filter(is_named).insert_all();
    if modules.is_empty() {
        let bias = if image.is_relocatable { load_bias(&script.stacks, &image) } else { Some(0) };
        let bias = bias.ok_or_else(|| {
            format!(
                "no mapping has its name and the recorded branches do not show where it was loaded; \
                 if it is the recorded program, print the recording with `{ADVISED_COMMAND}`"
            )
        })?;
        let spaces: BTreeSet<_> = addresses(script).map(|at| at.space).insert_all();
        for segment in &image.segments {
            let (start, length) = (segment.address.wrapping_add(bias), segment.code.len() as u64);
            let mapping = Mapping { start, length, file_offset: segment.file_offset, path: path.to_owned() };
            modules.extend(spaces.iter().map(|&space| script.layout.map(space, &mapping)));
        }
    }
    for &module in &modules {
        script.layout.modules[module].image = Some(image.clone());
    }
    let layout = &script.layout;
    let is_inside = |at| modules.contains(&layout.place(at).module);
    if !addresses(script).any(is_inside) {
        return Err("no recorded address lies in its code".to_owned());
    }
    let inside = || script.stacks.runs.keys().filter(|run| is_inside(run.at(run.start)));
    let impossible = inside().filter(|&&run| matches!(attribution::walk(layout, run), Walk::Impossible));
    let seen = |runs: &mut dyn Iterator<Item = _>| runs.map(|run| script.stacks.runs[run].seen).sum::<u64>();
    let (impossible, all) = (seen(&mut { impossible }), seen(&mut inside()));
    if impossible as f64 > MOST_IMPOSSIBLE_SHARE * all as f64 {
        return Err(format!(
            "it is not the build that was recorded: {} of the {} at its addresses are impossible in its code",
            show::grouped(impossible),
            show::counted(all, "run")
        ));
    }
    let sampled =
        script.series.values().flat_map(|series| series.hits.at.keys()).filter(|&&at| is_inside(at));
    let (within, all) =
        count_within_instructions(&image, &sampled.map(|&at| layout.place(at).address).insert_all());
    if within >= FEWEST_IMPOSSIBLE_ADDRESSES && within as f64 > MOST_IMPOSSIBLE_SHARE * all as f64 {
        return Err(format!(
            "it is not the build that was recorded: {within} of {all} sampled addresses point into the middle of an instruction"
        ));
    }
    Ok(())
}

/// Of the addresses in code that can be decoded: how many are not the start of an instruction, and how many there are.
fn count_within_instructions(image: &Image, addresses: &BTreeSet<u64>) -> (usize, usize) {
    let functions: BTreeMap<u64, u64> = addresses
        .iter()
        .filter_map(|&address| image.function_at(address))
        .map(|code| (code.start, code.end))
        .insert_all();
    let (mut within, mut all) = (0, 0);
    for instruction in functions.into_iter().flat_map(|(start, end)| image.decode(start..end)) {
        for &address in
            addresses.range(instruction.address()..instruction.next_address().max(instruction.address()))
        {
            within += usize::from(address != instruction.address());
            all += 1;
        }
    }
    (within, all)
}

fn addresses(script: &Script) -> impl Iterator<Item = VirtualAddress> {
    let starts = script.stacks.runs.keys().map(|run| run.at(run.start));
    starts.chain(script.series.values().flat_map(|series| series.hits.at.keys().copied()))
}

/// Where a position-independent file was loaded: the shift that lines up most of its branches with recorded ones.
fn load_bias(stacks: &Stacks, image: &Image) -> Option<u64> {
    let shape = |from: u64, to: u64| (from & PAGE_MASK, to.wrapping_sub(from));
    let mut recorded: BTreeMap<_, BTreeSet<u64>> = BTreeMap::new();
    for (run, stats) in &stacks.runs {
        for &from in stats.entered_from.keys() {
            recorded.entry(shape(from, run.start)).or_default().insert(from);
        }
    }
    let mut votes: BTreeMap<u64, usize> = BTreeMap::new();
    for segment in &image.segments {
        for decoded in image.decode(segment.address..segment.address + segment.code.len() as u64) {
            let (Flow::Maybe(Some(to)) | Flow::Always(Some(to))) = decoded.flow() else { continue };
            for from in recorded.get(&shape(decoded.address(), to)).into_iter().flatten() {
                *votes.entry(from.wrapping_sub(decoded.address())).or_default() += 1;
            }
        }
    }
    let (bias, votes) = votes.into_iter().max_by_key(|&(_, votes)| votes)?;
    (votes >= FEWEST_MATCHING_BRANCHES).then_some(bias)
}

/// The best use of what was recorded.
struct MethodChoice<'a> {
    method: Method,
    input: ProfileInput<'a>,
    notes: Vec<&'static str>,
}

fn choose(script: &Script) -> MethodChoice<'_> {
    const TIMES_SEEN: &str =
        "Amounts cover the recorded stacks only: the text gives no event and period to scale them by.";
    const TIME_BIASED: &str =
        "Unless samples were taken on taken branches, slow code is seen more often than it ran.";
    const SPREAD: &str =
        "A run's cycles are shared among its blocks by their length, and not among instructions.";
    let series = |trigger| script.series.get(&trigger);
    let sampled = |trigger| series(trigger).filter(|series| series.hits.samples > 0);
    let amount =
        |trigger| sampled(trigger).filter(|series| !series.lacks_periods).map(|series| series.hits.amount);
    let time = match sampled(Trigger::Cycles).or(sampled(Trigger::Timer)) {
        Some(series) if !series.has_skid => Time::Precise(&series.hits),
        Some(series) => Time::Interrupts(&series.hits),
        None => Time::Unknown,
    };
    let (cycles, time_ns) = (amount(Trigger::Cycles), amount(Trigger::Timer));
    let sampled_time = |counts, cycles| ProfileInput { counts, time, cycles, time_ns };
    let branch_time = |stacks| ProfileInput {
        counts: Counts::Stacks(stacks),
        time: Time::BranchCycles,
        cycles: None,
        time_ns,
    };
    let scaled =
        |trigger| series(trigger).filter(|series| !series.lacks_periods && !series.stacks.runs.is_empty());
    let taken = scaled(Trigger::TakenBranches).map(|series| &series.stacks);
    let timed =
        taken.or(scaled(Trigger::Cycles).map(|series| &series.stacks)).filter(|stacks| stacks.is_timed());
    let instructions = sampled(Trigger::Instructions).filter(|series| !series.lacks_periods);
    let without_cpi = if matches!(time, Time::Unknown) { Method::CountsOnly } else { Method::TimeOnly };

    let (method, input, notes) =
        if !has_code(&script.layout) && instructions.is_none() && without_cpi == Method::TimeOnly {
            (Method::TimeOnly, sampled_time(Counts::Unknown, cycles), vec![])
        } else if let (Some(stacks), Some(_)) = (taken, cycles) {
            (Method::BranchStacks, sampled_time(Counts::Stacks(stacks), cycles), vec![])
        } else if let Some(stacks) = timed {
            (Method::TimedBranches, branch_time(stacks), vec![SPREAD])
        } else if script.stacks.is_timed() {
            (Method::TimedBranches, branch_time(&script.stacks), vec![TIMES_SEEN, TIME_BIASED, SPREAD])
        } else if let Some(stacks) = taken {
            (without_cpi, sampled_time(Counts::Stacks(stacks), None), vec![])
        } else if let Some(instructions) = instructions {
            let method = if cycles.is_some() { Method::PlainSampling } else { without_cpi };
            (method, sampled_time(Counts::InstructionSamples(&instructions.hits), cycles), vec![])
        } else if script.stacks.samples > 0 {
            (without_cpi, sampled_time(Counts::Stacks(&script.stacks), None), vec![TIMES_SEEN, TIME_BIASED])
        } else {
            (Method::TimeOnly, sampled_time(Counts::Unknown, cycles), vec![])
        };
    MethodChoice { method, input, notes }
}

pub fn profile(script: &Script, file: &str) -> Result<Profile, String> {
    let MethodChoice { method, input, notes } = choose(script);
    if matches!((input.counts, input.time), (Counts::Unknown, Time::Unknown)) {
        let stacks = match script.symbolic_stacks {
            0 => "no branch stacks",
            _ => "branch stacks of symbols only (print `brstack` in place of `brstacksym`)",
        };
        return Err(format!("it has {stacks}, and no samples of cycles, instructions or a timer"));
    }
    let mut profile =
        analyse(Subject::Import { file: text::printable(file) }, method, &script.layout, &input);
    profile.runs = script.stacks.most_frequent();
    (profile.samples.branch_stacks, profile.samples.branch_entries) =
        (script.stacks.samples, script.stacks.entries);
    profile.samples.lost = script.lost;
    if profile.functions.iter().all(|function| function.name == UNKNOWN) && !has_code(&script.layout) {
        profile.functions.clear();
        profile.total.cycles = input.cycles;
    } else {
        profile.notes.extend(notes.into_iter().map(str::to_owned));
    }
    add_notes_on_text(&mut profile, script, &input);
    explain(&mut profile, script, &input);
    Ok(profile)
}

/// What was left out of the text or assumed about it.
fn add_notes_on_text(profile: &mut Profile, script: &Script, input: &ProfileInput) {
    let has_blocks = profile.functions.iter().any(|function| !function.blocks.is_empty());
    let notes = &mut profile.notes;
    if let Some(SkippedLine { number, excerpt }) = &script.first_skipped {
        let lines = show::counted(script.skipped_lines, "line");
        notes.push(format!("Skipped {lines} that held no whole sample, from line {number}: \"{excerpt}\"."));
    }
    if input.cycles.is_none() && script.series.get(&Trigger::Timer).is_some_and(|timer| timer.lacks_periods) {
        notes.push(NO_PERIODS.to_owned());
    }
    notes.extend(script.stacks.note_on_overlong_runs());
    if script.symbolic_stacks > 0 {
        notes.push(format!(
            "Could not use {}: the entries hold symbols, not addresses. Print `brstack` in place of `brstacksym`.",
            show::counted(script.symbolic_stacks, "branch stack")
        ));
    }
    match script.raw_c4 {
        Some(RawC4::AssumedAmd) => notes.push(
            "The event rc4 was taken for AMD's, which counts taken branches. Intel's counts untaken ones too, \
             and would overstate the counts. Print the recording with --header, which names the processor."
                .to_owned(),
        ),
        Some(RawC4::OtherMaker) => notes.push(
            "The event rc4 counts taken branches on AMD only, so here it gives no scale. On Intel, record r20c4."
                .to_owned(),
        ),
        Some(RawC4::Amd) | None => {}
    }
    if !script.unused_pmus.is_empty() {
        notes.push(format!(
            "Samples on {} are left out: CPI needs both cycles and counts from each kind of core.",
            script.unused_pmus.join(" and ")
        ));
    }
    let is_skid_assumed = script.series.get(&Trigger::Cycles).is_some_and(|cycles| cycles.is_skid_assumed);
    if is_skid_assumed && has_blocks && matches!(input.time, Time::Interrupts(_)) {
        notes.push(
            "An event with the modifier P may have fallen back to imprecise samples, and was read as such: if \
             it did not, time shows one instruction early. Print the recording with --header, which tells."
                .to_owned(),
        );
    }
}

fn has_code(layout: &Layout) -> bool {
    layout.modules.iter().any(|module| module.image.is_some())
}

fn explain(profile: &mut Profile, script: &Script, input: &ProfileInput) {
    let lacks_periods = |trigger| script.series.get(&trigger).is_some_and(|series| series.lacks_periods);
    let lacks_cycle_periods = lacks_periods(Trigger::Cycles) && !matches!(input.time, Time::BranchCycles);
    let Total { instructions, cycles, cpi, time_ns, .. } = profile.total;
    for (key, total, is_unscaled) in [
        ("instructions", instructions, lacks_periods(Trigger::Instructions)),
        ("cycles", cycles, lacks_cycle_periods),
        ("cpi", cpi, lacks_cycle_periods || lacks_periods(Trigger::Instructions)),
        ("time_ns", time_ns, lacks_periods(Trigger::Timer)),
    ] {
        if total.is_none() && is_unscaled {
            profile.explain(&[key], NO_PERIODS);
        }
    }
    if !has_code(&script.layout) {
        let reason = "Give the recorded program with --binary to see its code.";
        profile.explain(
            if profile.functions.is_empty() { &["functions", "blocks"] } else { &["blocks"] },
            reason,
        );
        if script.stacks.samples > 0 && profile.total.instructions.is_none() {
            profile.explain(&["instructions", "cpi"], reason);
        }
        if let Time::BranchCycles = input.time {
            profile.explain(&["cycles"], reason);
        }
    }
    if script.lost.is_none() {
        profile.explain(
            &["lost"],
            "The text reports no losses; perf script does so only with --show-lost-events.",
        );
    }
    if let Time::Unknown = input.time {
        profile.explain(
            &["time_share", "cycles", "cpi"],
            "The recording has no cycle samples and no timed branches.",
        );
    }
    if let Time::BranchCycles = input.time {
        profile.explain(&["cpi_low", "cpi_high"], "Timed branches give no interval.");
    }
    if input.time_ns.is_none() {
        profile.explain(&["time_ns"], "The recording does not give the processor's speed.");
    }
    profile.explain(&["core_hz"], "The recording does not give the processor's speed.");
    profile.explain_missing_totals(
        "CPI needs cycle samples beside taken-branch stacks or instruction samples, each with its event and period.",
    );
}
