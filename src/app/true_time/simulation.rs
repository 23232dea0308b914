//! Simulated witnesses. They are asked at the pace of the real ones, have noise of their own, and may be unsound.

use fastrand::Rng;

use super::model::WitnessModel;
use super::observation::{
    LocalTime, Reading, Response, Timescale, Tracking, WitnessId, WitnessKind, WitnessReport,
};
use super::probe::client::Turn;
use super::probe::rtc_tracker::{FIRST_PAUSE, RtcRead, RtcTracker};
use super::probe::{QUEUE_LENGTH, pace, pll};
use crate::app::host::daemon::TimeDaemon;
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
/// As a share of the true rate.
const SLOWEST_CLOCKS: f64 = 1e-3;
const SKEW_PPM: f64 = 0.5;
/// How often Hyper-V tells its guests the time.
const HYPERV_PERIOD: Nanos = 5 * SECOND;

pub struct SimulatedWitnesses {
    witnesses: Vec<SimulatedWitness>,
    is_introduced: bool,
    /// The slew that was last reported.
    slew_ppm: f64,
}

struct SimulatedWitness {
    id: WitnessId,
    model: WitnessModel,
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
        let models = &world.scenario.witnesses;
        let witness = |(index, &model): (usize, &WitnessModel)| {
            let (kind, mut random) = (model.kind, seeds.fork());
            let address = match models[..index].iter().filter(|earlier| earlier.kind == kind).count() {
                0 => "simulated".into(),
                earlier => format!("simulated-{}", earlier + 1),
            };
            let delays = if kind == WitnessKind::Ntp { NETWORK_DELAYS } else { BUS_DELAYS };
            SimulatedWitness {
                id: WitnessId { kind, address },
                model,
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
        Self {
            witnesses: models.iter().enumerate().map(witness).collect(),
            is_introduced: false,
            slew_ppm: 0.0,
        }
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
            let (id, is_named) = (&witness.id, witness.model.is_named);
            reports.extend(responses.into_iter().map(|response| WitnessReport {
                witness: id.clone(),
                response,
                is_named,
            }));
        }
        if world.scenario.daemon.is_some_and(TimeDaemon::uses_kernel_pll) {
            reports.extend(self.new_slew(world, now));
        }
        reports
    }

    /// Every slew is taken for the daemon's work.
    fn new_slew(&mut self, world: &World, now: Nanos) -> Option<WitnessReport> {
        const SPAN: Nanos = SECOND / 100;
        let advance = |clock| (world.system_clock(clock, now + SPAN) - world.system_clock(clock, now)) as f64;
        let ppm = (advance(SystemClock::Monotonic) / advance(SystemClock::MonotonicRaw) - 1.0) * 1e6;
        (ppm.is_finite() && (ppm - self.slew_ppm).abs() >= pll::LEAST_SLEW_PPM).then(|| {
            self.slew_ppm = ppm;
            let witness = WitnessId { kind: WitnessKind::Kernel, address: pll::ADDRESS.into() };
            WitnessReport { witness, response: Response::Slewing(ppm), is_named: false }
        })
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
        let (own_time, age) = (self.own_time(world, arrived), returned - self.started);
        let by_crystal = own_time + (arrived as f64 * self.error_share * CRYSTAL_ERROR_PPM / 1e6) as Nanos;
        let by_server = own_time + (self.error_share * ROOT_DISTANCE as f64 / 2.0) as Nanos;
        let turn = |response, pause| Turn { response: Some(response), pause: Some(pause) };
        let reading = |time, timescale| {
            Response::Reading(Reading { before, after, at_most: time, at_least: time, timescale })
        };
        let Turn { response, pause } = match self.id.kind {
            WitnessKind::Rtc => {
                let phase = (self.error_share * SECOND as f64 / 2.0) as Nanos;
                let shown = (by_crystal + phase).saturating_add(world.rtc_steps(arrived));
                let seconds = u32::try_from(shown / SECOND).unwrap_or(0);
                let turn = self.rtc_tracker.observe(RtcRead { before, after, seconds });
                // A tick is foretold by MONOTONIC_RAW, which may be wrong. Other pauses go by the time of the run.
                let speed = (1.0 + world.miscalibration_ppm(returned) / 1e6).max(SLOWEST_CLOCKS);
                let in_true_time =
                    |pause| if pause == FIRST_PAUSE { pause } else { (pause as f64 / speed) as Nanos };
                Turn { pause: turn.pause.map(in_true_time), ..turn }
            }
            WitnessKind::Ntp => {
                let error = ROOT_DISTANCE + self.model.dispersion;
                let timescale = Timescale::Utc { error, free_running: self.model.is_free_running };
                turn(reading(by_server, timescale), pace::remote(self.requests, age))
            }
            WitnessKind::Chrony => {
                let rate = world.miscalibration_ppm(arrived) - self.model.rate_ppm;
                let tracking = Tracking {
                    correction: by_server.saturating_sub(world.system_clock(SystemClock::Realtime, arrived)),
                    frequency_ppm: rate / (1.0 + rate / 1e6).max(SLOWEST_CLOCKS)
                        + self.error_share * SKEW_PPM,
                    residual_ppm: 0.0,
                    skew_ppm: SKEW_PPM,
                    root_delay: ROOT_DISTANCE,
                    root_dispersion: ROOT_DISTANCE / 2,
                };
                turn(Response::Tracking(tracking), pace::CHRONY_PAUSE)
            }
            WitnessKind::Ptp if world.scenario.hypervisor.as_deref() == Some("HyperV") => {
                let sampled = arrived - arrived % HYPERV_PERIOD;
                let raw = |time| world.system_clock(SystemClock::MonotonicRaw, time);
                let shown = self.own_time(world, sampled) + raw(arrived) - raw(sampled);
                turn(reading(shown, Timescale::HypervisorSamples), pace::local(age))
            }
            WitnessKind::Ptp if world.is_guest() => {
                turn(reading(own_time, Timescale::Hypervisor), pace::local(age))
            }
            // A network card that nothing steers counts from when it was powered on.
            WitnessKind::Ptp => {
                turn(reading(by_crystal - world.true_time(0), Timescale::Unknown), pace::local(age))
            }
            WitnessKind::Kernel => Turn { response: None, pause: None },
        };
        self.next_request = pause.map_or(Nanos::MAX, |pause| returned + pause);
        response
    }

    /// True time, with the faults that the scenario gives this witness.
    fn own_time(&mut self, world: &World, time: Nanos) -> Nanos {
        let WitnessModel { offset, rate_ppm, jitter, is_own_clock, .. } = self.model;
        let base = if is_own_clock {
            world.system_clock(SystemClock::Realtime, time)
        } else {
            world.true_time(time)
        };
        let noise = if jitter > 0 { self.random.i64(-jitter..=jitter) } else { 0 };
        base.saturating_add(offset + noise + (time as f64 * rate_ppm / 1e6) as Nanos)
    }

    fn delay(&mut self, least: Nanos) -> Nanos {
        let most = if self.random.u32(..HELD_UP_ONE_IN) == 0 { 10 * least } else { least + least / 2 };
        self.random.i64(least..=most)
    }
}
