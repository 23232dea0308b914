//! Runs `check` on real CPUs under mixed stress: `cargo bench --bench stress -- RUNS`.
//!
//! The machine must pass when it is idle. For every five plain runs, one more has a planted shift of 10 µs.

use std::collections::BTreeMap;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

const USUAL_RUNS: usize = 50;
const HANG_AFTER: Duration = Duration::from_secs(30);
const VERDICTS: [&str; 4] = ["pass", "warn", "fail", "inconclusive"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stress {
    /// One on each CPU.
    BusyLoops,
    Stops,
    Affinity,
    Copies,
    /// All of the others, with three loops on each CPU.
    Everything,
}

impl Stress {
    const ALL: [Self; 5] = [Self::BusyLoops, Self::Stops, Self::Affinity, Self::Copies, Self::Everything];

    fn includes(self, part: Self) -> bool {
        self == part || self == Self::Everything
    }
}

fn start(arguments: &[String], output: impl Into<Stdio>) -> Child {
    Command::new(env!("CARGO_BIN_EXE_clockscope"))
        .arg("check")
        .args(arguments)
        .stdout(output)
        .spawn()
        .unwrap()
}

#[allow(unsafe_code)]
fn signal(child: &Child, number: libc::c_int) {
    // SAFETY: the call takes no pointers, and the id is still the child's, since nobody has waited for it.
    unsafe { libc::kill(child.id() as libc::pid_t, number) };
}

/// The heartbeat starts once any fault is planted.
fn has_begun_to_run(child: &Child) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{}/task", child.id())).into_iter().flatten().flatten();
    threads
        .filter_map(|thread| std::fs::read_to_string(thread.path().join("comm")).ok())
        .any(|name| name.starts_with("heartbeat"))
}

/// Disturbs the child until it ends, and names the outcome.
fn harass(mut child: Child, stress: Stress, cpus: &[String], random: &mut fastrand::Rng) -> &'static str {
    let began = Instant::now();
    while began.elapsed() < HANG_AFTER {
        thread::sleep(Duration::from_micros(random.u64(..30_000)));
        if let Some(status) = child.try_wait().unwrap() {
            return status.code().and_then(|code| VERDICTS.get(code as usize)).unwrap_or(&"crash");
        }
        if stress.includes(Stress::Stops) {
            signal(&child, libc::SIGSTOP);
            thread::sleep(Duration::from_millis(if random.u32(..10) == 0 { 200 } else { random.u64(..10) }));
            signal(&child, libc::SIGCONT);
        }
        // Not at once: a fault cannot be planted on a CPU that the run never had.
        if stress.includes(Stress::Affinity) && has_begun_to_run(&child) {
            let mask = if random.bool() { cpus.join(",") } else { random.choice(cpus).unwrap().clone() };
            Command::new("taskset").args(["-acp", &mask, &child.id().to_string()]).output().unwrap();
        }
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    "hang"
}

fn under(stress: Stress, arguments: &[String], random: &mut fastrand::Rng) -> &'static str {
    let cores = core_affinity::get_core_ids().unwrap();
    let cpus: Vec<_> = cores.iter().map(|core| core.id.to_string()).collect();
    let loops = if stress == Stress::Everything { 3 } else { usize::from(stress == Stress::BusyLoops) };
    let (done, output) = (&AtomicBool::new(false), tempfile::NamedTempFile::new().unwrap());
    let outcome = thread::scope(|scope| {
        for core in cores.repeat(loops) {
            scope.spawn(move || {
                core_affinity::set_for_current(core);
                while !done.load(Ordering::Relaxed) {}
            });
        }
        let copies = if stress.includes(Stress::Copies) { 3 } else { 0 };
        let copies: Vec<_> = (0..copies).map(|_| start(&[], Stdio::null())).collect();
        let outcome = harass(start(arguments, output.reopen().unwrap()), stress, &cpus, random);
        done.store(true, Ordering::Relaxed);
        copies.into_iter().for_each(|mut copy| _ = copy.kill().and_then(|()| copy.wait()));
        outcome
    });
    if is_wrong(!arguments.is_empty(), outcome) {
        eprintln!("{outcome} under {stress:?}:\n{}", std::fs::read_to_string(output).unwrap());
    }
    outcome
}

fn is_wrong(is_planted: bool, outcome: &str) -> bool {
    outcome != "inconclusive" && outcome != if is_planted { "fail" } else { "pass" }
}

fn main() -> ExitCode {
    let runs = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(USUAL_RUNS);
    let cores = core_affinity::get_core_ids().unwrap();
    let planted = [format!("--inject={}:offset=10us", cores.get(1).expect("it takes two CPUs").id)];
    let (mut random, mut wrong) = (fastrand::Rng::with_seed(1), 0);
    for (title, runs, arguments) in
        [("Healthy", runs, &[][..]), ("Shifted by 10 µs", runs.div_ceil(5), &planted)]
    {
        let mut outcomes = BTreeMap::<Stress, BTreeMap<&str, usize>>::new();
        for stress in Stress::ALL.into_iter().cycle().take(runs) {
            let outcome = under(stress, arguments, &mut random);
            wrong += usize::from(is_wrong(!arguments.is_empty(), outcome));
            *outcomes.entry(stress).or_default().entry(outcome).or_default() += 1;
        }
        println!("{title}, {runs} runs");
        for (stress, counts) in outcomes {
            let decided: usize = VERDICTS[..3].iter().filter_map(|verdict| counts.get(verdict)).sum();
            let share = 100.0 * decided as f64 / counts.values().sum::<usize>() as f64;
            println!("  {:<12}{share:>4.0}% reach a verdict  {counts:?}", format!("{stress:?}"));
        }
    }
    println!("{wrong} wrong verdicts, hangs or crashes");
    ExitCode::from(u8::from(wrong > 0))
}
