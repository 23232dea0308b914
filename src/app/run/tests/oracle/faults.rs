//! Random faults.

use fastrand::Rng;

use crate::app::run::fault::Fault;
use crate::app::run::simulator::scenario::Scenario;
use crate::app::run::tests::random::{minority, size};
use crate::counter::units::Nanos;

/// Up to four faults of any kind, each at any time within `length` and for any part of it.
pub fn random_faults(scenario: &Scenario, length: Nanos, random: &mut Rng) -> Vec<Fault> {
    let mut texts = Vec::new();
    for _ in 0..random.usize(1..=4) {
        let cpus = match random.u32(..6) {
            0 => scenario.cpus.clone(),
            1 => vec![random.choice(scenario.cpus.as_slice()).copied().unwrap()].into(),
            _ => minority(scenario, random),
        };
        let at = if random.u32(..4) == 0 { 0 } else { random.i64(..length).rem_euclid(length) };
        let until = random.bool().then(|| at + size(random, 1e4, length as f64).abs());
        let mut undoable = |cpus: &str, kind: &str, amount: i64, unit: &str| {
            texts.push(format!("{cpus}:{kind}={amount}{unit}@{at}ns"));
            texts.extend(until.map(|until| format!("{cpus}:{kind}={}{unit}@{until}ns", -amount)));
        };
        let lasting = match random.u32(..23) {
            0..6 => {
                undoable(&cpus.to_string(), "offset", size(random, 30.0, 1e10), "ns");
                continue;
            }
            6..9 => {
                undoable(&cpus.to_string(), "drift", size(random, 1.0, 5e4), "ppm");
                continue;
            }
            9 => {
                undoable("all", "monotonic-step", size(random, 1e3, 1e10), "ns");
                continue;
            }
            10 => format!("{cpus}:reset"),
            11 => format!("{cpus}:stuck"),
            12 => format!("{cpus}:glitch={}ns/{}ns", size(random, 200.0, 1e9), size(random, 1e4, 1e7).abs()),
            13 => format!("{cpus}:scaling=0.{}", random.u32(..9)),
            14..16 => format!("{cpus}:starved"),
            16..18 => format!("all:suspend={}ms", size(random, 10.0, 1e6).abs()),
            18 => {
                format!("all:{}", random.choice(["wall-step=-3ms", "wall-step=5s", "slew=900ppm"]).unwrap())
            }
            19 => format!("all:clocksource={}", random.choice(["hpet", "hpet", "tsc", "jiffies"]).unwrap()),
            20 => format!("all:clock-freeze={}ns", size(random, 1e4, 2.0 * length as f64).abs()),
            21 => format!("all:miscalibrated={}ppm", size(random, 1.0, 2e5)),
            _ => format!("{cpus}:stall={}ns", size(random, 1e4, length as f64 / 3.0).abs()),
        };
        texts.push(format!("{lasting}@{at}ns"));
    }
    texts.iter().map(|text| text.parse().unwrap()).collect()
}
