//! Real CPUs, in a sandbox that refuses system calls.

use crate::app::base::sys::readers;
use crate::app::base::time_reader::TimeReader;
use crate::app::report::Report;
use crate::app::run::tests::*;
use crate::app::true_time::probe::NamedWitnesses;
use crate::counter::sys::clocks;
use crate::skip::say_skipped;

#[test]
fn clocks_that_fail_are_unavailable_and_not_timed() {
    let in_sandbox = || {
        let is_set_up = clocks::refuse_system_call_to_this_thread()
            && readers::failure_of(TimeReader::MONOTONIC).is_none();
        let origin = Origin::Live {
            selection: Selection::Usual,
            faults: Vec::new(),
            witnesses: NamedWitnesses::default(),
        };
        is_set_up.then(|| {
            Engine::start(&origin, Plan::Cost { turns: 16 }, Settings::new(Scope::Cost))
                .unwrap()
                .run(|_| true)
                .unwrap()
        })
    };
    let Some(snapshot) = std::thread::spawn(in_sandbox).join().unwrap() else {
        return say_skipped("it takes seccomp and a vDSO");
    };
    let report = Report::of(&snapshot);
    for clock in ["syscall-monotonic", "thread-cputime"] {
        assert!(
            report.unavailable_clocks[clock].contains("not permitted"),
            "{:?}",
            report.unavailable_clocks
        );
    }
    assert!(report.costs.iter().flatten().all(|cost| !report.unavailable_clocks.contains_key(&cost.clock)));
    assert!(!report.unavailable_clocks.contains_key("monotonic") && report.verdict != Verdict::Warn);
}
