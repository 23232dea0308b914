//! The clock's cost, start-up time and drift, beside std and quanta.

mod common;

use std::time::Instant;

use clockscope::{Clock, Source};
use common::{bare_read, contender, drifts, is_asked, median, print, race};

const STARTS: usize = 20;

fn main() {
    let (clock, system, peer, epoch) = (Clock::new(), Clock::system(), quanta::Clock::new(), Instant::now());
    let peer_epoch = peer.now();
    println!("{clock}");
    let contenders = [
        bare_read(),
        contender!("clockscope: now().as_nanos()", clock.now().as_nanos()),
        contender!("clockscope: now_ordered().as_nanos()", clock.now_ordered().as_nanos()),
        contender!("clockscope: ticks()", clock.ticks()),
        contender!("clockscope: system_time(now())", clock.system_time(clock.now())),
        contender!("clockscope: now().as_nanos() after a fallback", system.now().as_nanos()),
        contender!("quanta: now()", peer.now()),
        contender!("quanta: delta_as_nanos(0, raw())", peer.delta_as_nanos(0, peer.raw())),
        contender!("quanta: (now() - epoch).as_nanos()", (peer.now() - peer_epoch).as_nanos() as u64),
        contender!("std: elapsed().as_nanos()", epoch.elapsed().as_nanos() as u64),
    ];
    print("Reading the time", &contenders, &race(&contenders, 1000, || ()));
    if is_asked("costs") {
        return;
    }

    let started = starts("Clock::new()", Clock::new);
    if let Some(saved) = clock.calibration() {
        starts("with a saved calibration", || Clock::builder().reuse(saved).build());
    }
    let on_counter: Vec<&Clock> = started.iter().filter(|clock| clock.source() == Source::Counter).collect();
    let mut readers: Vec<Box<dyn Fn() -> u64>> =
        vec![Box::new(|| (peer.now() - peer_epoch).as_nanos() as u64)];
    readers.extend(on_counter.iter().map(|clock| Box::new(|| clock.now().as_nanos()) as _));
    let drifts: Vec<f64> = drifts(&readers).into_iter().map(f64::abs).collect();
    println!("\nDrift from CLOCK_MONOTONIC_RAW, ns a second\n  quanta, one start: {:.1}", drifts[0]);
    if !on_counter.is_empty() {
        let ours = || drifts[1..].iter().copied();
        let stated = || on_counter.iter().filter_map(|clock| Some(clock.uncertainty()?.rate_ppb));
        let held = ours().zip(stated()).filter(|(drift, stated)| drift <= stated).count();
        println!("  clockscope: median {:.1}, worst {:.1}", median(ours()), ours().fold(0.0, f64::max));
        println!("  stated: median {:.1}, held in {held} of {}", median(stated()), on_counter.len());
    }
}

fn starts(title: &str, start: impl Fn() -> Clock) -> Vec<Clock> {
    let timed = |_| {
        let began = Instant::now();
        (start(), began.elapsed().as_secs_f64() * 1e3)
    };
    let (clocks, times): (Vec<_>, Vec<_>) = (0..STARTS).map(timed).unzip();
    let slowest = times.iter().copied().fold(0.0, f64::max);
    println!("\n{STARTS} starts, {title}: median {:.1} ms, slowest {slowest:.1} ms", median(times));
    clocks.iter().filter(|clock| clock.source() != Source::Counter).for_each(|clock| println!("  {clock}"));
    clocks
}
