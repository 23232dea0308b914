//! Thousands of seeded machines, each judged against the truth that was planted in it.

use fastrand::Rng;

use crate::app::run::tests::*;

pub fn random_machine(seed: u64) -> (Scenario, Rng) {
    let mut random = Rng::with_seed(seed);
    let sockets = random.usize(1..=2);
    // A tenth have 16 to 384 CPUs. The larger ones take long to simulate, and so are the rarer.
    let large = (16.0 * 24.1_f64.powf(random.f64().powi(4))) as usize / sockets;
    let count = (sockets * if seed.is_multiple_of(10) { large } else { random.usize(1..=4) }).max(2);
    let mut id = 0;
    let mut next_id = |_| {
        id += random.u32(1..4);
        id - 1
    };
    let cpus = (0..count).map(&mut next_id).collect();
    let (hz, step_ticks, clocksource) = match random.u32(..8) {
        0 => (random.u64(19_200_000..1_000_000_000), 1, "arch_sys_counter"),
        1 => (random.u64(2_000_000_000..5_000_000_000), random.u64(2..50), "tsc"),
        2..4 => (random.u64(1_000_000_000..4_000_000_000), 1, "kvm-clock"),
        4 => (random.u64(1_000_000_000..4_000_000_000), 1, "hpet"),
        _ => (random.u64(800_000_000..6_000_000_000), 1, "tsc"),
    };
    let latency = random.i64(15..150);
    let scenario = Scenario {
        sockets,
        step_ticks,
        clocksource: clocksource.into(),
        latency,
        socket_latency: latency + random.i64(0..300),
        duration: CHECK_DURATION,
        seed,
        ..Scenario::healthy("random", cpus, hz)
    };
    (scenario, random)
}

/// Evenly spread over the orders of magnitude, and of either sign.
pub fn size(random: &mut Rng, least: f64, most: f64) -> i64 {
    (least * (most / least).powf(random.f64())) as i64 * if random.bool() { 1 } else { -1 }
}

/// Fewer than half of the CPUs, or the higher of two.
pub fn minority(scenario: &Scenario, random: &mut Rng) -> CpuSet {
    let mut cpus = scenario.cpus.as_slice().to_vec();
    if cpus.len() == 2 {
        return vec![cpus[1]].into();
    }
    random.shuffle(&mut cpus);
    cpus[..random.usize(1..cpus.len().div_ceil(2))].to_vec().into()
}

pub fn complaint(scenario: &Scenario, snapshot: &Snapshot) -> String {
    let Scenario { seed, cpus, hz, clocksource, faults, .. } = scenario;
    format!(
        "seed {seed}, {cpus} at {hz} Hz, {clocksource}, {:?}: {}",
        crate::app::run::planting::labels(faults),
        charges(snapshot)
    )
}

#[test]
fn healthy_machines_pass() {
    assert_none_wrong(rounds(1_000).filter_map(|seed| {
        let scenario = random_machine(seed).0;
        let snapshot = check(&scenario);
        let expected = if scenario.clocksource.name() == "hpet" { "slow-clock" } else { "" };
        (charges(&snapshot) != expected).then(|| complaint(&scenario, &snapshot))
    }));
}

#[test]
fn every_interval_holds_the_shift_and_twice_the_floor_is_blamed() {
    assert_none_wrong(rounds(1_000).filter_map(|seed| {
        let (mut scenario, mut random) = random_machine(seed);
        let (shifted, alike) = (minority(&scenario, &mut random), random.bool());
        let most = if random.bool() { 1e4 } else { 1e15 };
        let mut sizes: Vec<_> = shifted.iter().map(|_| size(&mut random, 1.0, most)).collect();
        if alike {
            sizes = vec![sizes[0]; sizes.len()];
        }
        let truth = |cpu| shifted.position(cpu).map_or(0, |index| sizes[index]);
        scenario.faults =
            shifted.iter().map(|cpu| format!("{cpu}:offset={}ticks", truth(cpu)).parse().unwrap()).collect();

        let snapshot = check(&scenario);
        let (shifts, blamed) = (&snapshot.shifts, snapshot.shifts.cpus(|shift| shift.is_outsider));
        let holds = shifts.per_cpu.iter().all(|shift| {
            shift
                .interval
                .is_some_and(|interval| interval.contains(truth(shift.cpu) - truth(shifts.reference)))
        });
        let visible = shifted.filter(|cpu| truth(cpu).abs() > 2 * shifts.floor.unwrap());
        let is_blamed = visible.without(&blamed).is_empty() && (visible != shifted || blamed == shifted);
        // Near the floor, time may go back in a single pair, of which either CPU could be the shifted one.
        let grave = || snapshot.findings.iter().filter(|finding| finding.faults() > 0);
        let named: CpuSet = grave().flat_map(|finding| finding.cpus().as_slice().to_vec()).collect();
        let is_all_that_is_said = named == shifts.cpus(|shift| !shift.agrees())
            && grave().all(|finding| finding.id() == FindingId::CpuShift)
            && (!alike || visible != shifted || grave().count() == 1);
        (!holds || !is_blamed || !is_all_that_is_said).then(|| complaint(&scenario, &snapshot))
    }));
}

#[test]
fn one_event_is_one_finding() {
    assert_one_finding_each(rounds(1_000));
}

fn assert_one_finding_each(seeds: impl Iterator<Item = u64>) {
    assert_none_wrong(seeds.filter_map(|seed| {
        let (mut scenario, mut random) = random_machine(seed);
        let (few, at) = (minority(&scenario, &mut random), random.u32(5_000..290_000));
        // Where the system clock is the counter, nothing shows what all counters do together, or which of two moved.
        if scenario.clocksource.is_counter() && scenario.cpus.len() == 2 {
            scenario.clocksource = "kvm-clock".into();
        }
        if seed % 7 == 4 {
            // A hypervisor's clock may change its own rate by more than the least of these drifts add in their first cycle.
            scenario.clocksource = "hpet".into();
        }
        let any = if random.bool() || scenario.clocksource.is_counter() {
            few.clone()
        } else {
            scenario.cpus.clone()
        };
        let (cpus, fault, ids): (_, _, &[&str]) = match seed % 7 {
            0 => {
                let nanos = size(&mut random, 2e6, 1e12);
                (
                    any,
                    format!("offset={nanos}ns@{at}us"),
                    if nanos > 0 { &["counter-jump"] } else { &["counter-backwards"] },
                )
            }
            1 => (any, format!("reset@{at}us"), &["counter-backwards"]),
            2 => (any, format!("stuck@{at}us"), &["counter-stuck"]),
            3 => (few, format!("drift={}ppm", size(&mut random, 10.0, 1e5)), &["cpu-drift"]),
            4 => {
                let fault = format!("drift={}ppm@{}us", size(&mut random, 3e3, 1e5), at.min(200_000));
                (any, fault, &["cpu-drift", "rate-unstable"])
            }
            5 => {
                let (nanos, period) = (size(&mut random, 200.0, 1e9), size(&mut random, 1e4, 1e6).abs());
                (any, format!("glitch={nanos}ns/{period}ns"), &["counter-backwards"])
            }
            _ => (
                any,
                format!("scaling=0.{}", random.u32(..9)),
                if scenario.clocksource.is_counter() {
                    &["rate-unstable", "cpu-drift"]
                } else {
                    &["rate-unstable"]
                },
            ),
        };
        scenario.faults = vec![format!("{cpus}:{fault}").parse().unwrap()];
        let snapshot = check(&scenario);
        let is_right = ids
            .iter()
            .any(|id| charges(&snapshot).trim_end_matches("; slow-clock") == format!("{id} {cpus}"));
        (!is_right).then(|| complaint(&scenario, &snapshot))
    }));
}

/// A diagnosis that said "one of these" of everything would never be wrong.
#[test]
fn a_single_fault_on_a_minority_is_named_exactly_and_with_certainty() {
    let machines = rounds(1_000).map(random_machine).filter(|(scenario, _)| scenario.cpus.len() > 2);
    let outcomes: Vec<_> = machines
        .map(|(mut scenario, mut random)| {
            let (few, at) =
                (minority(&scenario, &mut random), if random.bool() { 0 } else { random.u32(..200_000) });
            let sound = check(&scenario);
            let least = 2.0 * sound.nanos_at_most(sound.shifts.floor.unwrap()).unwrap() + 1.0;
            let fault = match random.u32(..8) {
                0..3 => format!("offset={}ns", size(&mut random, least, 1e10)),
                3..5 => format!("drift={}ppm", size(&mut random, (least / 50.0).max(2.0), 1e5)),
                5 => random.choice(["reset", "stuck"]).unwrap().into(),
                6 => format!("scaling=0.{}", random.u32(..9)),
                _ => format!(
                    "glitch={}ns/{}ns",
                    size(&mut random, least.max(200.0), 1e9),
                    size(&mut random, 1e4, 1e6).abs()
                ),
            };
            scenario.faults = vec![format!("{few}:{fault}@{at}us").parse().unwrap()];
            let snapshot = check(&scenario);
            let mut found = snapshot.findings.iter().filter(|finding| finding.is_about_counters());
            let named = found.clone().fold(CpuSet::default(), |all, finding| all.union(&finding.cpus()));
            (named != few || !found.all(Finding::is_certain)).then(|| complaint(&scenario, &snapshot))
        })
        .collect();
    let vague: Vec<_> = outcomes.iter().flatten().cloned().collect();
    println!("{} of {} were not named exactly and with certainty", vague.len(), outcomes.len());
    if vague.len() > outcomes.len().div_ceil(1_000) {
        assert_none_wrong(vague.into_iter());
    }
}
