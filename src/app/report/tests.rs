use super::Report;
use crate::app::base::section::Unmeasured;
use crate::app::run::plan::Plan;
use crate::app::run::subjects::Probe;
use crate::app::run::tests::{Scope, check, machine, start};
use crate::counter::methods::ShiftMethod;
use crate::counter::units::{MICROSECOND, MILLISECOND};

#[test]
fn every_null_has_a_reason_and_nothing_else_has() {
    let stalls =
        Plan::in_windows(10 * MILLISECOND, |length| Probe::Stalls { length, threshold: MICROSECOND });
    let commands = [
        (Plan::Shift { method: ShiftMethod::Stream, probes: 100 }, Scope::Shift),
        (Plan::usual_calibration(), Scope::Calibration),
        (Plan::Cost { turns: 4 }, Scope::Cost),
        (stalls, Scope::Stalls),
    ];
    for scenario in [machine("0", ""), machine("0-2", "1:starved"), machine("0-1", "all:stuck")] {
        let others = commands.map(|(plan, scope)| start(&scenario, plan, scope).run(|_| true).unwrap());
        for snapshot in others.into_iter().chain([check(&scenario)]) {
            let (report, mut nulls) = (Report::of(&snapshot), Unmeasured::default());
            for (key, value) in serde_json::to_value(&report).unwrap().as_object().unwrap() {
                nulls.note(key, value, "");
            }
            assert_eq!(Vec::from_iter(report.unmeasured.keys()), Vec::from_iter(nulls.0.keys()));
        }
    }
}
