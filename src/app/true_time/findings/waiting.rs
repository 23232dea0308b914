//! When a run goes on for its witnesses. A healthy machine must not be kept waiting.

use super::consensus::Consensus;
use super::estimate::{Remark, Trust, WitnessEstimate};
use super::kernel;
use crate::app::run::evidence::Evidence;
use crate::app::run::measured::Measured;
use crate::app::run::settings::Scope;
use crate::app::true_time::evidence::WitnessEvidence;
use crate::app::true_time::observation::{Failure, WitnessKind};
use crate::counter::units::{Nanos, SECOND};

/// A run goes on until it is this old. That is four or five ticks of an RTC.
const LONGEST_WAIT: Nanos = 5 * SECOND;
/// The same once a witness has measured a wrong rate, since on a busy machine few ticks are timed closely.
const LONGEST_WAIT_WHEN_WRONG: Nanos = 10 * SECOND;
/// A server is given this many requests before it is taken to be silent, or too far away for the user's limit.
const FEWEST_TRIES: u64 = 3;
/// A wrong rate that is known to within this width is not worth narrowing further.
const SETTLED_WIDTH_PPM: f64 = 1_200.0;

pub fn could_settle_more(
    evidence: &Evidence,
    measured: &Measured,
    witnesses: &[WitnessEstimate],
    rate: &Consensus,
    wants_closer_offset: bool,
) -> bool {
    let beyond_limit = rate.error.as_ref().map(|error| error.claim);
    let measured_wrong = beyond_limit.filter(|claim| witnesses[claim.witness].trust >= Trust::Local);
    if measured.now - measured.since >= measured_wrong.map_or(LONGEST_WAIT, |_| LONGEST_WAIT_WHEN_WRONG) {
        return false;
    }
    if evidence.witnesses.by_id.iter().any(|(id, server)| is_awaited(id.kind, server, wants_closer_offset)) {
        return true;
    }
    let is_settled =
        rate.is_within || measured_wrong.is_some_and(|claim| claim.bounds.width() <= SETTLED_WIDTH_PPM);
    if is_settled || measured.settings.scope != Scope::Everything {
        return false;
    }
    // Whoever names a server wants an answer. Otherwise it takes a sign of trouble.
    let is_in_doubt = beyond_limit.is_some() || kernel::looks_wrong(evidence, measured);
    witnesses.iter().any(|one| narrows_soon(one) && (is_in_doubt || one.id.kind == WitnessKind::Ntp))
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
    let is_slow = witness.remarks.iter().any(|remark| matches!(remark, Remark::Slow { .. }));
    let is_usable = witness.trust >= Trust::Local && witness.is_answering();
    match witness.id.kind {
        // One tick that is timed badly says little of the next.
        WitnessKind::Rtc => is_usable,
        WitnessKind::Ntp | WitnessKind::Ptp => is_usable && !is_slow,
        // chronyd knows all that it will at its first reply.
        WitnessKind::Chrony | WitnessKind::Kernel => false,
    }
}
