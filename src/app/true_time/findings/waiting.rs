//! When a run goes on for its witnesses. A healthy machine must not be kept waiting.

use super::consensus::{Consensus, LARGEST_TIME_ERROR};
use super::estimate::{Remark, WitnessEstimate};
use super::kernel;
use crate::app::run::evidence::Evidence;
use crate::app::run::measured::Measured;
use crate::app::run::settings::Scope;
use crate::app::true_time::evidence::WitnessEvidence;
use crate::app::true_time::observation::{Failure, WitnessKind};
use crate::counter::units::{Nanos, SECOND};

/// A run goes on until it is this old. That is four or five ticks of an RTC.
const USUAL_WAIT: Nanos = 5 * SECOND;
/// The same for five replies of a remote server, or to narrow a wrong rate: on a busy machine few ticks are timed closely.
const LONGEST_WAIT: Nanos = 10 * SECOND;
/// A server is given this many requests before it is taken to be silent, or too far away for the user's limit.
const FEWEST_TRIES: u64 = 3;
/// A server that shows a wrong time is asked until it has shown the same this many more times.
const FEWEST_REPEATS: u64 = 2;
/// A wrong rate that is known to within this width is not worth narrowing further.
const SETTLED_WIDTH_PPM: f64 = 1_200.0;

pub fn could_settle_more(
    evidence: &Evidence,
    measured: &Measured,
    witnesses: &[WitnessEstimate],
    rate: &Consensus,
    wants_closer_offset: bool,
) -> bool {
    let (age, asked) = (measured.now - measured.since, &evidence.witnesses.by_id);
    if age >= LONGEST_WAIT {
        return false;
    }
    let servers = || witnesses.iter().filter(|one| one.id.kind == WitnessKind::Ntp);
    if servers().any(|one| has_more_to_say(one, &asked[&one.id], measured))
        || (age < USUAL_WAIT && asked.iter().any(|(id, one)| is_awaited(id.kind, one, wants_closer_offset)))
    {
        return true;
    }
    let beyond_limit = rate.error.as_ref().map(|error| error.claim);
    let measured_wrong = beyond_limit.filter(|claim| witnesses[claim.witness].is_measured());
    let is_settled =
        rate.is_within || measured_wrong.is_some_and(|claim| claim.bounds.width() <= SETTLED_WIDTH_PPM);
    if is_settled || measured.settings.scope != Scope::Everything {
        return false;
    }
    // Whoever names a server wants an answer, unless it needs another server. Otherwise it takes a sign of trouble.
    let is_in_doubt = || {
        beyond_limit.is_some()
            || rate.conflict.is_some()
            || !rate.unconfirmed.is_empty()
            || kernel::looks_wrong(evidence, measured)
    };
    (rate.conflict.is_none() && servers().any(narrows_soon))
        || ((age < USUAL_WAIT || measured_wrong.is_some())
            && witnesses.iter().any(narrows_soon)
            && is_in_doubt())
}

/// Whether a server has begun to show an error and has yet to prove it, or owes the rate that it was named for.
fn has_more_to_say(server: &WitnessEstimate, evidence: &WitnessEvidence, measured: &Measured) -> bool {
    let shows_wrong_time =
        server.offset.is_some_and(|offset| offset.least_size() > LARGEST_TIME_ERROR as f64);
    let owes_rate = server.rate.is_none() && measured.settings.calibration_witness == Some(WitnessKind::Ntp);
    let is_unproved =
        evidence.line.awaits_confirmation || (shows_wrong_time && evidence.repeated_offsets < FEWEST_REPEATS);
    server.is_measured() && server.is_answering() && server.is_steady() && (is_unproved || owes_rate)
}

/// Whether a server has yet to be given a fair chance to answer.
fn is_awaited(kind: WitnessKind, server: &WitnessEvidence, wants_closer_offset: bool) -> bool {
    let may_answer = matches!(server.last_failure, None | Some(Failure::Silent | Failure::Malformed));
    let requests = server.replies + server.failures;
    match kind {
        WitnessKind::Ntp => {
            may_answer && requests < FEWEST_TRIES && (server.replies == 0 || wants_closer_offset)
        }
        WitnessKind::Chrony => requests == 0,
        _ => false,
    }
}

fn narrows_soon(witness: &WitnessEstimate) -> bool {
    let has = |is_it: fn(&Remark) -> bool| witness.remarks.iter().any(is_it);
    let is_usable = witness.is_measured() && witness.is_answering();
    match witness.id.kind {
        // One tick that is timed badly says little of the next, and by fast clocks a second is long.
        WitnessKind::Rtc => {
            is_usable || has(|remark| matches!(remark, Remark::Failing { failure: Failure::Stopped, .. }))
        }
        WitnessKind::Ntp | WitnessKind::Ptp => {
            is_usable
                && !has(|remark| {
                    use Remark::{HypervisorsSamples, Slow, Unconfirmed, Unsteady};
                    matches!(remark, Slow { .. } | HypervisorsSamples | Unconfirmed | Unsteady)
                })
        }
        // chronyd knows all that it will at its first reply.
        WitnessKind::Chrony | WitnessKind::Kernel => false,
    }
}
