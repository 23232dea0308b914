//! What planted faults do to a counter, and whether a machine can take them.

use super::fault::{Fault, FaultKind, MISCALIBRATION_PPM, MOST_PPM};
use crate::counter::cpu_set::CpuSet;
use crate::counter::probe::injector::CounterFault;
use crate::input::parse::{Span, ValueError};

/// Shifts are differences of wrapping 64-bit values, so much larger ones could not be told from their opposites.
const MOST_TICKS: u64 = 1 << 61;

impl Fault {
    /// What it does to the values of a counter at `hz`, and after how many ticks. Only these can be injected.
    pub fn effect_on_counter(&self, hz: f64) -> Option<(i64, CounterFault)> {
        let ticks = |nanos| Span::Nanos(nanos).in_ticks(hz);
        let change = match self.kind {
            FaultKind::Offset(size) => CounterFault::Offset(size.in_ticks(hz)),
            FaultKind::Drift { ppm } => CounterFault::Drift { ppm },
            FaultKind::Reset => CounterFault::Reset,
            FaultKind::Stuck => CounterFault::Stuck,
            FaultKind::Glitch { size, period } => {
                CounterFault::Glitch { size: size.in_ticks(hz), period: ticks(period) }
            }
            _ => return None,
        };
        Some((ticks(self.at), change))
    }
}

/// Refuses faults that name a CPU outside `cpus`, or that add up to more than a counter can show.
pub fn check(faults: &[Fault], cpus: &CpuSet, hz: f64) -> Result<(), ValueError> {
    let (mut ticks, mut ppm) = (vec![0_u64; cpus.len()], vec![0.0; cpus.len()]);
    let (mut slowest_ppm, mut fastest_ppm) = (0.0, 0.0);
    for fault in faults {
        let refuse = |why: String| Err(ValueError::new(&fault.to_string(), why));
        if let Some(missing) =
            fault.cpus.as_ref().map(|named| named.without(cpus)).filter(|missing| !missing.is_empty())
        {
            return refuse(format!("names {}, but the run has only {}", missing.phrase(), cpus.phrase()));
        }
        if let FaultKind::Miscalibrated { ppm } = fault.kind {
            *(if ppm < 0.0 { &mut slowest_ppm } else { &mut fastest_ppm }) += ppm;
        }
        if !MISCALIBRATION_PPM.contains(&slowest_ppm) || !MISCALIBRATION_PPM.contains(&fastest_ppm) {
            return refuse("is too large: miscalibrations may add up to a factor of 1,000".into());
        }
        for (index, _) in cpus.iter().enumerate().filter(|&(_, cpu)| fault.affects(cpu)) {
            match fault.effect_on_counter(hz) {
                Some((_, CounterFault::Offset(size) | CounterFault::Glitch { size, .. })) => {
                    ticks[index] = ticks[index].saturating_add(size.unsigned_abs())
                }
                Some((_, CounterFault::Drift { ppm: more })) => ppm[index] += more.abs(),
                _ => {}
            }
            if ticks[index] > MOST_TICKS {
                return refuse("is too large: the offsets of one CPU may add up to 2^61 ticks".into());
            }
            if ppm[index] > MOST_PPM {
                return refuse("is too large: the drifts of one CPU may add up to 50%".into());
            }
        }
    }
    Ok(())
}

pub fn labels(faults: &[Fault]) -> Vec<String> {
    faults.iter().map(Fault::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_is_free() {
        let fault: Fault = " 2-3,8 : Offset = -2 MS @ 1s".parse().unwrap();
        assert_eq!(fault.effect_on_counter(2e9), Some((2_000_000_000, CounterFault::Offset(-4_000_000))));
        assert!(fault.affects(8) && !fault.affects(4));
    }

    #[test]
    fn refusals_say_why() {
        let cpus = "0-1".parse().unwrap();
        for (text, cause) in [
            ("offset=5ticks", "such as 1:offset"),
            ("1:ofset=5ticks", "unknown kind"),
            ("1:offset", "needs a value"),
            ("1:offset=500", "no unit"),
            ("1:stuck=1", "takes none"),
            ("1:glitch=5ticks", "size and a period"),
            ("1:suspend=1h", "write all:"),
            ("1:reset@-1s", "from 0s"),
            ("all:scaling=2", "from 0 to 1"),
            ("7:stuck", "names CPU 7"),
            ("1:offset=9e18ticks", "2^61"),
        ] {
            let error = text.parse().and_then(|fault| check(&[fault], &cpus, 2e9)).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
