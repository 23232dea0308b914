//! Simulated witnesses. They keep true time, are asked at the pace of the real ones, and have noise of their own.

use fastrand::Rng;

use super::observation::{
    LocalTime, Reading, Response, Timescale, Tracking, WitnessId, WitnessKind, WitnessReport,
};
use super::probe::client::Turn;
use super::probe::rtc_tracker::{RtcRead, RtcTracker};
use super::probe::{QUEUE_LENGTH, pace};
use crate::app::run::simulator::world::World;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MICROSECOND, Nanos, SECOND};

/// The crystals of the RTC and of a network card are off by up to this.
const CRYSTAL_ERROR_PPM: f64 = 30.0;
/// The least delay to a server on the local network. Each way has its own, so the path is asymmetric.
const NETWORK_DELAYS: std::ops::Range<Nanos> = 20 * MICROSECOND..100 * MICROSECOND;
/// The same for reading a device across a bus.
const BUS_DELAYS: std::ops::Range<Nanos> = MICROSECOND..15 * MICROSECOND;
/// One request in this many is held up for ten times as long.
const HELD_UP_ONE_IN: u32 = 20;
/// The error that a server, or chronyd, states for itself. The true one is up to half of it.
const ROOT_DISTANCE: Nanos = 400 * MICROSECOND;
const SKEW_PPM: f64 = 0.5;

pub struct SimulatedWitnesses {
    witnesses: Vec<SimulatedWitness>,
    is_introduced: bool,
}

struct SimulatedWitness {
    id: WitnessId,
    /// Its own, so that a witness changes nothing in what the probes see.
    random: Rng,
    delay_there: Nanos,
    delay_back: Nanos,
    /// How it errs, as a share from -1 to 1 of what its kind may.
    error_share: f64,
    rtc_tracker: RtcTracker,
    requests: u32,
    started: Nanos,
    next_request: Nanos,
}

impl SimulatedWitnesses {
    /// They are first asked at `now`.
    pub fn new(world: &World, now: Nanos) -> Self {
        let mut seeds = Rng::with_seed(!world.scenario.seed);
        let witness = |&kind: &WitnessKind| {
            let mut random = seeds.fork();
            let delays = if kind == WitnessKind::Ntp { NETWORK_DELAYS } else { BUS_DELAYS };
            SimulatedWitness {
                id: WitnessId { kind, address: "simulated".into() },
                delay_there: random.i64(delays.clone()),
                delay_back: random.i64(delays),
                error_share: 2.0 * random.f64() - 1.0,
                random,
                rtc_tracker: RtcTracker::default(),
                requests: 0,
                started: now,
                next_request: now,
            }
        };
        Self { witnesses: world.scenario.witnesses.iter().map(witness).collect(), is_introduced: false }
    }

    /// What they have said up to `now`.
    pub fn collect(&mut self, world: &World, now: Nanos) -> Vec<WitnessReport> {
        let introduction = (!std::mem::replace(&mut self.is_introduced, true)).then_some(Response::Pending);
        let mut reports = Vec::new();
        for witness in &mut self.witnesses {
            let mut responses = Vec::from_iter(introduction);
            while witness.next_request <= now {
                responses.extend(witness.ask(world));
                if responses.len() == QUEUE_LENGTH {
                    witness.next_request = witness.next_request.max(now);
                }
            }
            reports.extend(
                responses.into_iter().map(|response| WitnessReport { witness: witness.id.clone(), response }),
            );
        }
        reports
    }
}

impl SimulatedWitness {
    fn ask(&mut self, world: &World) -> Option<Response> {
        let sent = self.next_request;
        let arrived = sent + self.delay(self.delay_there);
        let returned = arrived + self.delay(self.delay_back);
        let [before, after] = [sent, returned].map(|time| LocalTime {
            raw: world.system_clock(SystemClock::MonotonicRaw, time),
            wall: world.system_clock(SystemClock::Realtime, time),
        });
        self.requests = self.requests.saturating_add(1);
        let (truth, age) = (world.true_time(arrived), returned - self.started);
        let by_crystal = truth + (arrived as f64 * self.error_share * CRYSTAL_ERROR_PPM / 1e6) as Nanos;
        let by_server = truth + (self.error_share * ROOT_DISTANCE as f64 / 2.0) as Nanos;
        let turn = |response, pause| Turn { response: Some(response), pause: Some(pause) };
        let reading = |time, timescale| {
            Response::Reading(Reading { before, after, at_most: time, at_least: time, timescale })
        };
        let Turn { response, pause } = match self.id.kind {
            WitnessKind::Rtc => {
                let phase = (self.error_share * SECOND as f64 / 2.0) as Nanos;
                let shown = (by_crystal + phase).saturating_add(world.rtc_steps(arrived));
                let seconds = u32::try_from(shown / SECOND).unwrap_or(0);
                self.rtc_tracker.observe(RtcRead { before, after, seconds })
            }
            WitnessKind::Ntp => {
                let timescale = Timescale::Utc { error: ROOT_DISTANCE, free_running: false };
                turn(reading(by_server, timescale), pace::remote(self.requests, age))
            }
            WitnessKind::Chrony => {
                let rate = world.miscalibration_ppm(arrived);
                let tracking = Tracking {
                    correction: by_server.saturating_sub(world.system_clock(SystemClock::Realtime, arrived)),
                    frequency_ppm: rate / (1.0 + rate / 1e6) + self.error_share * SKEW_PPM,
                    residual_ppm: 0.0,
                    skew_ppm: SKEW_PPM,
                    root_delay: ROOT_DISTANCE,
                    root_dispersion: ROOT_DISTANCE / 2,
                };
                turn(Response::Tracking(tracking), pace::CHRONY_PAUSE)
            }
            WitnessKind::Ptp if world.is_guest() => {
                turn(reading(truth, Timescale::Hypervisor), pace::local(age))
            }
            // A network card that nothing steers counts from when it was powered on.
            WitnessKind::Ptp => {
                turn(reading(by_crystal - world.true_time(0), Timescale::Unknown), pace::local(age))
            }
            WitnessKind::Kernel => Turn { response: None, pause: None },
        };
        // Pauses go by MONOTONIC_RAW, which may be wrong.
        let in_true_time =
            |pause: Nanos| (pause as f64 / (1.0 + world.miscalibration_ppm(returned) / 1e6)) as Nanos;
        self.next_request = pause.map_or(Nanos::MAX, |pause| returned + in_true_time(pause));
        response
    }

    fn delay(&mut self, least: Nanos) -> Nanos {
        let most = if self.random.u32(..HELD_UP_ONE_IN) == 0 { 10 * least } else { least + least / 2 };
        self.random.i64(least..=most)
    }
}
