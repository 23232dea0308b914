//! The clock's cost, start-up time and drift, beside std and quanta.
//!
//! `loops`, `rates` and `starts` each run one part alone, and `costs` the first two. `order` instead hands 100 million
//! instants between two threads, and `soak` follows `CLOCK_MONOTONIC` for ten minutes.

mod common;

use std::hint::black_box;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use clockscope::{Clock, Source};
use common::{bare_read, contender, counter, is_asked, median, print, race};

const STARTS: usize = 20;
const SOAK_TIME: Duration = Duration::from_secs(600);

fn main() {
    if is_asked("first-call") {
        black_box(Instant::now());
        let start = Instant::now();
        black_box(clockscope::Instant::now());
        return println!("{}", start.elapsed().as_nanos());
    }
    println!("global clock: {}", Clock::global());
    if is_asked("soak") {
        return soak();
    }
    if is_asked("order") {
        return hand_overs();
    }
    let is_wanted = |parts: &[&str]| {
        parts.iter().any(|part| is_asked(part))
            || !["loops", "rates", "starts", "costs"].into_iter().any(is_asked)
    };
    if is_wanted(&["loops", "costs"]) {
        own_clocks();
        [1, 2].into_iter().for_each(global_clocks);
    }
    if is_wanted(&["rates", "costs"]) {
        reads_at_rates();
    }
    if is_wanted(&["starts"]) {
        first_calls();
        starts("Clock::new()", Clock::new);
        if let Some(saved) = Clock::new().calibration() {
            starts("with a saved calibration", || Clock::builder().reuse(saved).build());
        }
    }
}

fn print_ratio(title: &str, rounds: &[Vec<f64>], ours: usize, theirs: usize) {
    println!("  {title}: {:.3}", median(rounds.iter().map(|round| round[ours] / round[theirs])));
}

fn own_clocks() {
    let (clock, system, peer) = (Clock::new(), Clock::system(), quanta::Clock::new());
    println!("{clock}");
    let contenders = [
        bare_read(),
        contender!("clockscope: now()", clock.now()),
        contender!("clockscope: now_ordered()", clock.now_ordered()),
        contender!("clockscope: now_relaxed()", clock.now_relaxed()),
        contender!("clockscope: now() after a fallback", system.now()),
        contender!("quanta: now()", peer.now()),
        contender!("std: Instant::now()", Instant::now()),
    ];
    let rounds = race(&contenders, 1000, || ());
    print("A clock of one's own", &contenders, &rounds);
    print_ratio("now() over std", &rounds, 1, 6);
    print_ratio("now_relaxed() over quanta", &rounds, 3, 5);
}

fn global_clocks(threads: usize) {
    use clockscope::Instant as Ours;

    let contenders = [
        bare_read(),
        contender!("clockscope: Instant::now()", Ours::now()),
        contender!("clockscope: system_time(now())", Clock::global().system_time(Ours::now())),
        contender!("clockscope: wall_time()", Clock::global().wall_time()),
        contender!("clockscope: now_relaxed()", Clock::global().now_relaxed()),
        contender!("quanta: Instant::now()", quanta::Instant::now()),
        contender!("std: Instant::now()", Instant::now()),
        contender!("std: SystemTime::now()", SystemTime::now()),
        contender!("clockscope: wall_nanos()", Clock::global().wall_nanos()),
    ];
    let rounds: Vec<_> = thread::scope(|scope| {
        let racers: Vec<_> = (0..threads).map(|_| scope.spawn(|| race(&contenders, 1000, || ()))).collect();
        racers.into_iter().flat_map(|racer| racer.join().unwrap()).collect()
    });
    print(&format!("The global clock, {threads} reading"), &contenders, &rounds);
    print_ratio("Instant::now() over std", &rounds, 1, 6);
    print_ratio("system_time(now()) over std", &rounds, 2, 7);
    print_ratio("wall_time() over std", &rounds, 3, 7);
    print_ratio("wall_nanos() over std", &rounds, 8, 7);
    print_ratio("now_relaxed() over quanta", &rounds, 4, 5);
}

/// Single reads, timed by the counter, with a pause before each. A sleep leaves the caches cold, and a spin does not.
fn reads_at_rates() {
    /// A read that takes longer was interrupted. It counts towards the percentile, but not the mean.
    const INTERRUPTED_NANOS: f64 = 10_000.0;
    /// Each reader reads at least five times in its turn. With fewer turns, the slowest rate gives mostly noise.
    const TURNS: usize = 200;
    let Some(hz) = Clock::new().calibration().map(|calibration| calibration.hz()) else { return };
    let readers: [fn(); 6] = [
        || (),
        || _ = black_box(clockscope::Instant::now()),
        || _ = black_box(Instant::now()),
        || _ = black_box(Clock::global().wall_time()),
        || _ = black_box(Clock::global().system_time(clockscope::Instant::now())),
        || _ = black_box(SystemTime::now()),
    ];
    let spin = |time: Duration| {
        let end = counter::read() + (time.as_secs_f64() * hz) as u64;
        while counter::read() < end {}
    };
    println!(
        "
One read at a time. Over std's: the middle half, and the mean. Then p99.9 in ns, and std's"
    );
    println!(
        "  {:<24}{:>6}{:>26}{:>26}{:>26}",
        "reads a second", "std ns", "Instant::now()", "wall_time()", "system_time(now())"
    );
    let spins =
        [100, 1_000, 10_000, 100_000, 300_000, 1_000_000, 10_000_000].map(|rate| ("spin", &spin as _, rate));
    let sleeps = [100, 1_000, 10_000].map(|rate| ("sleep", &thread::sleep as &dyn Fn(Duration), rate));
    for (name, idle, rate) in spins.into_iter().chain(sleeps) {
        let (pause, mut times) = (Duration::from_secs(1) / rate, [(); 6].map(|()| Vec::new()));
        for _ in 0..TURNS {
            for (read, times) in readers.iter().zip(&mut times) {
                let turn = (0..=(rate / 1000).clamp(5, 4_000)).map(|_| {
                    idle(pause);
                    let (read, start) = (black_box(*read), counter::read_ordered());
                    read();
                    (counter::read_ordered() - start) as f64 / hz * 1e9
                });
                // The first comes after the others' turns, and so not at this rate.
                times.extend(turn.skip(1));
            }
        }
        let figures = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            let mean = |times: &[f64]| times.iter().sum::<f64>() / times.len() as f64;
            let usual = &times[..times.partition_point(|&time| time < INTERRUPTED_NANOS)];
            [mean(&times[times.len() / 4..times.len() * 3 / 4]), mean(usual), times[times.len() * 999 / 1000]]
        });
        let net = |reader: usize| {
            let ([middle, mean, tail], [timing_middle, timing_mean, _]) = (figures[reader], figures[0]);
            [middle - timing_middle, mean - timing_mean, tail - timing_middle]
        };
        print!("  {:<24}{:>6.0}", format!("{rate}, after a {name}"), net(2)[0]);
        for (ours, theirs) in [(1, 2), (3, 5), (4, 5)].map(|(ours, theirs)| (net(ours), net(theirs))) {
            print!(
                "{:>7.2}{:>5.2}{:>7.0}{:>7.0}",
                ours[0] / theirs[0],
                ours[1] / theirs[1],
                ours[2],
                theirs[2]
            );
        }
        println!();
    }
}

/// Each thread publishes its instants, and compares the other's latest with its own next one.
fn hand_overs() {
    const EACH: u64 = 50_000_000;
    /// Far larger than the caches.
    const CHAIN_LENGTH: usize = 1 << 25;
    #[repr(align(128))]
    struct Published(AtomicU64);

    // One cycle through all places, in an order that no prefetcher follows.
    let chain: Vec<u32> =
        (0..CHAIN_LENGTH).map(|place| ((place * 1_664_525 + 12_345) % CHAIN_LENGTH) as u32).collect();
    let (published, is_done) = ([0, 0].map(|nanos| Published(nanos.into())), [false; 2].map(AtomicBool::new));
    let take_turns = |own: usize| {
        let (mut place, mut seen, mut count, mut inversions) = (own as u32, 0, 0, 0_u64);
        while !is_done.iter().all(|is_done| is_done.load(Ordering::Relaxed)) {
            // For the second half, the address of the other's instant comes only after a cache miss.
            if count >= EACH / 2 {
                place = chain[place as usize];
            }
            let theirs = published[(1 - own) + place as usize / CHAIN_LENGTH].0.load(Ordering::Acquire);
            let ours = clockscope::Instant::now().as_nanos();
            published[own].0.store(ours, Ordering::Release);
            inversions += u64::from(ours < theirs);
            count += u64::from(std::mem::replace(&mut seen, theirs) != theirs);
            if count == EACH {
                is_done[own].store(true, Ordering::Relaxed);
            }
        }
        (count, inversions)
    };
    let (other, own) = thread::scope(|scope| {
        let (other, own) = (scope.spawn(|| take_turns(1)), take_turns(0));
        (other.join().unwrap(), own)
    });
    println!("{} hand-overs, {} inversions\n{}", own.0 + other.0, own.1 + other.1, Clock::global().health());
}

/// Each in a new process.
fn first_calls() {
    let micros = |_| {
        let output = Command::new(std::env::current_exe().unwrap()).arg("first-call").output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().parse::<f64>().unwrap()
    };
    let times: Vec<f64> = (0..STARTS).map(micros).collect();
    let slowest = times.iter().copied().fold(0.0, f64::max);
    println!(
        "\n{STARTS} first calls of Instant::now(): median {:.0} ns, slowest {slowest:.0} ns",
        median(times)
    );
}

/// Bursts of reads that span several windows, with ever longer pauses between them.
fn soak() {
    let (reference, start) = (Clock::system(), Instant::now());
    let system = || reference.now().as_nanos() as i64;
    let (mut readings, mut steps_back, mut furthest, mut latest) = (0_u64, 0, 0, 0);
    for pause_ms in [1, 10, 100, 1000, 10_000].into_iter().cycle().take_while(|_| start.elapsed() < SOAK_TIME)
    {
        thread::sleep(Duration::from_millis(pause_ms));
        for _ in 0..100_000 {
            let (before, now, after) = (system(), clockscope::Instant::now().as_nanos() as i64, system());
            furthest = furthest.max(before - now).max(now - after);
            steps_back += u64::from(now < std::mem::replace(&mut latest, now));
            readings += 1;
        }
    }
    println!("{readings} readings in {:.0?}, each between two of CLOCK_MONOTONIC", start.elapsed());
    println!("  furthest outside them: {furthest} ns\n  steps back: {steps_back}");
    println!("  {}\n  {:?}", Clock::global().health(), Clock::global().uncertainty());
}

fn starts(title: &str, start: impl Fn() -> Clock) {
    let timed = |_| {
        let began = Instant::now();
        (start(), began.elapsed().as_secs_f64() * 1e3)
    };
    let (clocks, times): (Vec<_>, Vec<_>) = (0..STARTS).map(timed).unzip();
    let slowest = times.iter().copied().fold(0.0, f64::max);
    println!("\n{STARTS} starts, {title}: median {:.1} ms, slowest {slowest:.1} ms", median(times));
    clocks.iter().filter(|clock| clock.source() != Source::Counter).for_each(|clock| println!("  {clock}"));
}
