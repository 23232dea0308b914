//! The clock beside fastant, which needs a binary of its own because it calibrates before `main`.

mod common;

use clockscope::Clock;
use common::{bare_read, contender, drifts, is_asked, print, race};

fn main() {
    let (clock, anchor, epoch) = (Clock::new(), fastant::Anchor::new(), fastant::Instant::now());
    println!("{clock}\nfastant uses the counter: {}", fastant::is_tsc_available());
    let ours = || clock.now().as_nanos();
    let theirs = || epoch.elapsed().as_nanos() as u64;
    let contenders = [
        bare_read(),
        contender!("clockscope: now().as_nanos()", clock.now().as_nanos()),
        contender!("clockscope: now_relaxed().as_nanos()", clock.now_relaxed().as_nanos()),
        contender!("fastant: now(), which gives only ticks", fastant::Instant::now()),
        contender!("fastant: now().as_unix_nanos()", fastant::Instant::now().as_unix_nanos(&anchor)),
        contender!("fastant: elapsed().as_nanos()", epoch.elapsed().as_nanos() as u64),
    ];
    print("Reading the time", &contenders, &race(&contenders, 1000, || ()));
    if is_asked("costs") {
        return;
    }

    let drifts = drifts(&[&ours as &dyn Fn() -> u64, &theirs]);
    println!("\nDrift from CLOCK_MONOTONIC, ns a second, one start");
    println!("  clockscope: {:.1}\n  fastant: {:.1}", drifts[0].abs(), drifts[1].abs());
}
