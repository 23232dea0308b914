use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::evidence::{Costs, ReadsEvidence};
use super::observation::{ClockRead, Overhead, Round, Site, Slice};
use super::probe::Shortfalls;
use super::report::ReadsSection;
use super::screen;
use super::selection::{self, MOST_THREADS, Thread};
use crate::app::base::canvas::Canvas;
use crate::app::base::palette::{Depth, Palette};
use crate::app::base::time_reader::TimeReader;
use crate::app::cost::evidence::Path;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MILLISECOND, Nanos};

const COST: f64 = 30.0;
const OVERHEAD: Overhead = Overhead { hit: 4_500.0 };
const LENGTH: Nanos = 500 * MILLISECOND;
const PERIOD: Nanos = 750_000;
const ALLOWED_HITS: usize = 550;
const REALTIME: TimeReader = TimeReader::System(SystemClock::Realtime);

/// A busy thread that makes `rate` reads a second when left alone, and whose hits come `gap` apart.
fn slice(rate: f64, gap: f64) -> Slice {
    let hits: Vec<_> =
        (1..=ALLOWED_HITS).map(|hit| (hit as f64 * gap) as Nanos).take_while(|&time| time < LENGTH).collect();
    let disarmed_at = hits.get(ALLOWED_HITS - 1).copied();
    let undisturbed = disarmed_at.map_or(0, |time| LENGTH - time);
    Slice {
        weight: 1.0,
        length: LENGTH,
        cpu_time: LENGTH,
        disarmed_at,
        hits_paid_for: hits.len() as u64,
        reads: [(Site { clock: ClockRead::Known(REALTIME), caller: "log_line".into() }, hits.len() as u64)]
            .into(),
        hits: Some(hits),
        period: PERIOD,
        samples: (LENGTH / PERIOD) as u64,
        samples_in_reads: (rate * COST / 1e9 * (undisturbed / PERIOD) as f64).round() as u64,
        ..Slice::default()
    }
}

fn section(slice: &Slice) -> ReadsSection {
    let coarse = TimeReader::System(SystemClock::RealtimeCoarse);
    let mut seen = ReadsEvidence::new(
        Costs([(REALTIME, (COST, Path::Vdso)), (coarse, (6.0, Path::Vdso))].into()),
        OVERHEAD,
    );
    let round = Round { length: LENGTH, pause: 0, cpu_time: LENGTH, threads: 1, slices: vec![slice.clone()] };
    (0..6).for_each(|_| seen.add(&round));
    ReadsSection::of(7, "server", false, &seen, &Shortfalls::default())
}

#[test]
fn the_rate_is_right_for_a_thread_that_keeps_a_schedule_and_for_one_that_runs_freely() {
    for rate in [1e2, 1e3, 1e4, 5e4, 1e5, 2e5, 5e5, 1e6, 1e7] {
        let gap: f64 = 1e9 / rate;
        let on_schedule = Slice { cpu_time: LENGTH / 2, ..slice(rate, gap.max(OVERHEAD.hit)) };
        for slice in [on_schedule, slice(rate, gap + OVERHEAD.hit)] {
            let row = &section(&slice).clocks[0];
            let error = (row.calls_per_s - rate).abs();
            assert!(error < 0.2 * rate && error <= row.calls_per_s_error + 0.03 * rate, "{rate}: {row:?}");
        }
    }
}

#[test]
fn a_preemption_among_the_hits_does_not_make_a_busy_loop_look_slow() {
    let mut slice = slice(1e7, OVERHEAD.hit + 100.0);
    slice.hits.iter_mut().flatten().skip(100).for_each(|time| *time += 4 * MILLISECOND);
    let rate = section(&slice).clocks[0].calls_per_s;
    assert!((0.9e7..1.1e7).contains(&rate), "{rate}");
}

#[test]
fn the_rate_is_right_for_reads_in_bursts_of_any_size() {
    const PAUSE: f64 = 1e7;
    for burst in [30, 200, 400, 900] {
        let rate = 1e9 * burst as f64 / PAUSE;
        let mut slice = slice(rate, OVERHEAD.hit + COST);
        for (index, time) in slice.hits.iter_mut().flatten().enumerate() {
            *time += ((index + burst / 3) / burst) as Nanos * PAUSE as Nanos;
        }
        // It is sampled so often that rounding to whole samples matters little.
        (slice.disarmed_at, slice.period) = (slice.hits.iter().flatten().last().copied(), 10_000);
        let undisturbed = (LENGTH - slice.disarmed_at.unwrap()) / slice.period;
        slice.samples_in_reads = (rate * COST / 1e9 * undisturbed as f64).round() as u64;
        let found = section(&slice).clocks[0].calls_per_s;
        assert!((0.9..1.1).contains(&(found / rate)), "{burst}: {found} for {rate}");
    }
}

#[test]
fn a_thread_that_mostly_sleeps_is_counted_by_its_wakings_and_not_by_its_samples() {
    for (burst, sleep) in [(30, 100e3), (300, 1e6), (300, 1e7), (500, 2e5)] {
        for keeps_schedule in [false, true] {
            let in_hits = burst as f64 * OVERHEAD.hit;
            let period = if keeps_schedule { sleep + in_hits } else { sleep };
            let rate = 1e9 * burst as f64 / period;
            let mut slice = slice(rate, OVERHEAD.hit + COST);
            for (index, time) in slice.hits.iter_mut().flatten().enumerate() {
                let in_interrupts = if sleep > 1e6 { (index / 100) as f64 * 50e3 } else { 0.0 };
                *time += ((index / burst + 1) as f64 * sleep + in_interrupts) as Nanos;
            }
            slice.disarmed_at = slice.hits.iter().flatten().last().copied();
            (slice.cpu_time, slice.context_switches) = (LENGTH / 5, (LENGTH as f64 / period) as u64);
            slice.samples_in_reads *= 5;
            let found = section(&slice).clocks[0].calls_per_s;
            assert!((0.9..1.11).contains(&(found / rate)), "{burst} in {period} ns: {found} for {rate}");
        }
    }
}

#[test]
fn one_waking_that_uses_up_the_hits_is_not_taken_for_a_steady_rate() {
    let mut slice = slice(1e4, 1e5);
    let (hits, last) = (slice.hits.iter().flatten().count(), slice.disarmed_at.unwrap());
    (slice.cpu_time, slice.context_switches, slice.samples_in_reads) = (last, 1, 0);
    let found = section(&slice).clocks[0].calls_per_s * LENGTH as f64 / 1e9;
    assert!((1.0..2.2).contains(&(found / hits as f64)), "{found} for {hits}");
}

#[test]
fn a_rate_that_rests_on_few_samples_is_not_yet_precise() {
    let after = |rounds| {
        let mut seen = ReadsEvidence::new(Costs([(REALTIME, (COST, Path::Vdso))].into()), OVERHEAD);
        let slices = vec![slice(1e6, OVERHEAD.hit + 1e3)];
        let round = Round { length: LENGTH, pause: 0, cpu_time: LENGTH, threads: 1, slices };
        (0..rounds).for_each(|_| seen.add(&round));
        seen.is_precise()
    };
    assert_eq!([6, 30].map(after), [false, true]);
}

#[test]
fn the_chosen_threads_stand_for_all_and_include_the_busiest() {
    let threads =
        (0..1_000).map(|tid| Thread { pid: 1, tid, cpu_time: (Nanos::from(tid) - 500).max(0), hits: None });
    let chosen = selection::choose(threads.collect(), 500, &mut fastrand::Rng::with_seed(1));
    assert_eq!((chosen.len(), chosen[0].tid, chosen[0].weight), (MOST_THREADS, 999, 1.0));
    assert!((chosen.iter().map(|choice| choice.weight).sum::<f64>() - 1_000.0).abs() < 1e-6);
}

#[test]
fn the_screen_shows_the_clock_its_caller_and_what_follows_at_any_size() {
    let section = section(&slice(1e7, OVERHEAD.hit + 100.0));
    let text_at = |width, height| {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        let (area, palette) = (buffer.area, Palette { depth: Depth::Monochrome, ascii: false });
        screen::draw(&mut Canvas { buffer: &mut buffer, palette }, area, &section, 0);
        buffer.content.iter().map(|cell| cell.symbol()).collect::<String>()
    };
    [(0, 0), (1, 1), (10, 4), (30, 10)].into_iter().for_each(|(width, height)| drop(text_at(width, height)));
    let text = text_at(80, 24);
    for part in ["Callers of realtime", "log_line", "would save 24%", "negative", "CPUs"] {
        assert!(text.contains(part), "{part}: {text}");
    }
}
