//! One counter against the system clock on its CPU. A sound one has the same rate in every span between two timestamps.
//!
//! Spans in a row that agree confirm a rate. A span that fits no confirmed rate around it holds a step.

use std::ops::Range;

use super::fault::{CounterFinding, Size, StepShape, Trouble};
use crate::app::diagnosis::evidence::own_counter::{OwnCounter, TimedBurst};
use crate::app::diagnosis::evidence::window::Window;
use crate::app::diagnosis::tuning::{CONFIRMATIONS, MARGIN, SETTLING_TIME, SLACK, WANDER, is_roughly};
use crate::counter::cpu_set::CpuId;
use crate::counter::interval::{Interval, RealInterval};
use crate::counter::observation::CrossTimestamp;
use crate::counter::rate::{ReadingError, TickRate};
use crate::counter::units::Nanos;

/// From one timestamp to the next: through a burst, or through the mostly idle time between two.
#[derive(Clone, Copy, Debug)]
struct Span {
    /// When the probes of the two timestamps began.
    probes: Window,
    ends: [CrossTimestamp; 2],
    is_busy: bool,
    error: ReadingError,
    /// In ticks per nanosecond.
    rates: RealInterval,
    /// The confirmed rate of that time, or all between two of them.
    expected: Option<RealInterval>,
}

impl Span {
    /// Any reading may be off by `glitch` ticks.
    fn new(earlier: &TimedBurst, later: &TimedBurst, is_busy: bool, glitch: f64) -> Option<Self> {
        let ends = if is_busy { [earlier.start, later.end] } else { [earlier.end, later.start] };
        let error = ReadingError { counter_step: later.error.counter_step + glitch, ..later.error };
        let rate = error.rate(&ends[0], &ends[1])?;
        let (probes, rates) =
            (Window { after: earlier.at, by: later.at }, rate.bounds().widened(WANDER * rate.value.abs()));
        Some(Self { probes, ends, is_busy, error, rates, expected: None })
    }

    fn nanos(&self) -> f64 {
        self.ends[1].nanos_since(&self.ends[0])
    }

    fn window(&self) -> Window {
        let length = if self.is_busy { (self.nanos() as Nanos).min(SETTLING_TIME) } else { 0 };
        Window { by: self.probes.by + length, ..self.probes }
    }

    /// The ticks that the counter gained on a steady rate, from the start of this span to the end of `last`.
    fn gain_until(&self, last: &Self, rates: RealInterval) -> RealInterval {
        let (from, to) = (&self.ends[0], &last.ends[1]);
        let (ticks, nanos) = (to.ticks_since(from), to.nanos_since(from));
        let noise = self.error.ticks_between(from, to, rates.largest_size());
        RealInterval { low: ticks - rates.high * nanos, high: ticks - rates.low * nanos }.widened(noise)
    }

    /// The ticks that it gained, if it holds a step.
    fn step(&self) -> Option<RealInterval> {
        let missed = self.expected.filter(|&expected| !expected.overlaps(self.rates))?;
        Some(self.gain_until(self, missed)).filter(|gain| !gain.contains(0.0))
    }
}

/// Something that a counter did against the system clock, or that clock against the counter.
#[derive(Clone, Debug)]
pub struct OwnChange {
    pub fault: CounterFinding,
    /// The system clock's tolerance does not explain it. Others only tell who made a move that comparing CPUs has proved.
    pub is_significant: bool,
    /// Between these probes, it has made the counter gain or lose at least so many ticks.
    pub effect: (Window, f64),
}

#[derive(Clone, Debug, Default)]
pub struct OwnCourse {
    pub changes: Vec<OwnChange>,
    /// The latest rate, and the ends of the longest stretch at it that has no step.
    pub rate: Option<(TickRate, [CrossTimestamp; 2])>,
    /// Firm bounds on that rate. They are wider than its error, since a step can hide in that stretch.
    pub rates: Option<RealInterval>,
}

/// Spans that keep one rate, apart from steps.
struct Era {
    spans: Range<usize>,
    rates: RealInterval,
}

/// How many of the first spans agree, and the rates that suit them all.
fn agreement<'a>(spans: impl Iterator<Item = &'a Span>) -> (usize, RealInterval) {
    let mut common = RealInterval::UNBOUNDED;
    (spans.map_while(|span| common.intersect(span.rates).map(|both| common = both)).count(), common)
}

fn eras(spans: &[Span]) -> Vec<Era> {
    let (mut eras, mut start) = (Vec::<Era>::new(), 0);
    while start < spans.len() {
        let run = start..start + agreement(spans[start..].iter()).0.max(1);
        start = run.end;
        if run.len() < CONFIRMATIONS {
            continue;
        }
        // A small step can hide in the most exact spans, so each bound is one that several of them vouch for.
        let vouched = |end: fn(&Span) -> f64| {
            let mut ends: Vec<_> = spans[run.clone()].iter().map(end).collect();
            *ends.select_nth_unstable_by(CONFIRMATIONS - 1, f64::total_cmp).1
        };
        let rates =
            RealInterval { low: -vouched(|span| -span.rates.low), high: vouched(|span| span.rates.high) };
        match eras.last_mut().filter(|last| last.rates.overlaps(rates)) {
            Some(last) => {
                last.spans.end = run.end;
                last.rates = std::cmp::min_by(last.rates, rates, |a, b| a.width().total_cmp(&b.width()));
            }
            None => eras.push(Era { spans: run, rates }),
        }
    }
    eras
}

impl OwnCourse {
    pub fn of(cpu: CpuId, counter: &OwnCounter) -> Self {
        let mut course = Self::default();
        if let Some((when, value)) = counter.stuck {
            course.note_unfit(CounterFinding::new(cpu, Trouble::Stuck { value }, when));
            return course;
        }
        let glitch = counter.glitch_size() as f64;
        for line in counter.timed.chunk_by(|a, b| a.line == b.line) {
            let mut spans = Vec::with_capacity(2 * line.len());
            for (index, burst) in line.iter().enumerate() {
                if index > 0 {
                    spans.extend(Span::new(&line[index - 1], burst, false, glitch));
                }
                spans.extend(Span::new(burst, burst, true, glitch));
            }
            if !course.find_load_dependence(cpu, &spans) {
                course.find_rates(cpu, &mut spans);
                // Among readings that may all be wrong, a rate that follows the load would pass for steps.
                if glitch == 0.0 {
                    course.find_steps(cpu, &spans);
                }
            }
        }
        course
    }

    fn note_unfit(&mut self, fault: CounterFinding) {
        self.changes.push(OwnChange { effect: (fault.when, 0.0), fault, is_significant: true });
    }

    /// A step spoils one comparison of idle and busy. In most of them, a counter that follows the load is slower when idle.
    /// One that seems faster has had steps, or its system clock has paused.
    fn find_load_dependence(&mut self, cpu: CpuId, spans: &[Span]) -> bool {
        let is_slower = |three: &&[Span]| {
            let [before, idle, after] = [0, 1, 2].map(|index| three[index].rates);
            let least_busy = before.low.min(after.low) * (1.0 - three[1].error.reference.rate);
            before.overlaps(after) && (0.0..least_busy).contains(&idle.high)
        };
        let comparisons =
            spans.windows(3).filter(|three| three[0].is_busy && !three[1].is_busy && three[2].is_busy);
        let since_first = comparisons.skip_while(|three| !is_slower(three));
        let slower: Vec<_> = since_first.clone().filter(is_slower).collect();
        let Some(three) = slower.get(CONFIRMATIONS - 1).filter(|_| 2 * slower.len() > since_first.count())
        else {
            return false;
        };
        let [idle, busy] = [1, 2].map(|index| TickRate::within(three[index].rates));
        let when = Window { after: slower[0][1].probes.after, ..three[2].window() };
        self.note_unfit(CounterFinding::new(cpu, Trouble::FollowsLoad { idle, busy }, when));
        self.rate = Some((busy, three[2].ends));
        true
    }

    /// Notes each change of rate, and the rate that is expected of each span.
    fn find_rates(&mut self, cpu: CpuId, spans: &mut [Span]) {
        let eras = eras(spans);
        spans.iter_mut().for_each(|span| span.expected = eras.first().map(|era| era.rates));
        for two in eras.windows(2) {
            let (old, new) = (&two[0], &two[1]);
            let fits_only = |era: &Era, other: &Era, index: usize| {
                spans[index].rates.overlaps(era.rates) && !spans[index].rates.overlaps(other.rates)
            };
            let last_old =
                old.spans.clone().rfind(|&index| fits_only(old, new, index)).unwrap_or(old.spans.start);
            let first_new =
                new.spans.clone().find(|&index| fits_only(new, old, index)).unwrap_or(new.spans.end - 1);
            let either = old.rates.hull(new.rates);
            spans[last_old + 1..first_new].iter_mut().for_each(|span| span.expected = Some(either));
            spans[first_new..].iter_mut().for_each(|span| span.expected = Some(new.rates));
            let ([from, to], first, last) =
                ([old.rates, new.rates].map(TickRate::within), &spans[last_old], &spans[new.spans.end - 1]);
            let when = first.window().hull(spans[first_new].window());
            let fault = CounterFinding::new(cpu, Trouble::RateChange { from, to }, when);
            let least_gain =
                from.proved_difference(to) * from.value * last.ends[1].nanos_since(&spans[first_new].ends[0]);
            let is_significant = old.rates.low > 0.0 && from.differs_from(to, first.error.reference.rate);
            let effect = (first.probes.hull(last.probes), least_gain);
            self.changes.push(OwnChange { fault, is_significant, effect });
        }
        let Some(last) = eras.last() else { return };
        self.rates = Some(last.rates);
        // Where the system clock went back, a span is missing.
        let unbroken = spans[last.spans.clone()].chunk_by(|a, b| a.ends[1] == b.ends[0]);
        let stretches = unbroken
            .flat_map(|part| part.split(|span| span.step().is_some() || span.expected != Some(last.rates)));
        let ends = stretches.filter_map(|stretch| Some([stretch.first()?.ends[0], stretch.last()?.ends[1]]));
        let longest = ends.max_by(|a, b| a[1].nanos_since(&a[0]).total_cmp(&b[1].nanos_since(&b[0])));
        self.rate =
            longest.and_then(|ends| Some((spans[0].error.rate(&ends[0], &ends[1])?, ends))).or(self.rate);
    }

    fn find_steps(&mut self, cpu: CpuId, spans: &[Span]) {
        let step = |[likely, bounds]: [RealInterval; 2], shape, when| {
            let [likely, bounds] = [likely, bounds]
                .map(|ticks| Interval { low: ticks.low.floor() as i64, high: ticks.high.ceil() as i64 });
            let size = Size { bounds, common: Some(likely) };
            CounterFinding::new(cpu, Trouble::Step { size, shape }, when)
        };
        // One timestamp that is out of line with both its neighbours was misread.
        let gain = |index: usize| spans.get(index).and_then(Span::step).map_or(0.0, RealInterval::middle);
        let is_odd = |&index: &usize| {
            gain(index) != 0.0
                && [index.wrapping_sub(1), index + 1].iter().all(|&next| gain(next) * gain(index) >= 0.0)
        };
        let odd: Vec<_> = (0..spans.len()).filter(is_odd).collect();
        // A burst between two idle spans may be too short to show that the move went on in it.
        let is_one_move = |&a: &usize, &b: &usize| {
            let [first, second] = [a, b].map(|index| gain(index) / spans[index].nanos());
            b - a <= 2 && (MARGIN.powi(-2)..MARGIN.powi(2)).contains(&(first / second))
        };
        for indices in odd.chunk_by(is_one_move) {
            let (first, last) = (&spans[indices[0]], &spans[indices[indices.len() - 1]]);
            let Some(expected) = first.expected.zip(last.expected).map(|(a, b)| a.hull(b)) else { continue };
            let (gain, reference) = (first.gain_until(last, expected), first.error.reference);
            let by_rate = expected.largest_size() * reference.rate * last.ends[1].nanos_since(&first.ends[0]);
            let tolerance = by_rate + expected.largest_size() * reference.jump;
            let shape = if indices.len() > 1 { StepShape::Gradual } else { StepShape::Sudden };
            if gain.least_size() > 0.0 {
                // With no span before it to say otherwise, the counter may have begun at another rate, and left it later.
                let differs = |span: &&Span| span.step().is_none() && !span.rates.overlaps(first.rates);
                let until = match spans[..indices[0]].iter().find(differs) {
                    Some(_) => last,
                    None => spans[indices[indices.len() - 1]..].iter().find(differs).unwrap_or(last),
                };
                // A change of rate may have gone unconfirmed, so the size must suit the rates on both sides.
                let before = agreement(spans[..indices[0]].iter().rev().take(CONFIRMATIONS));
                let after = agreement(spans[indices[indices.len() - 1] + 1..].iter().take(CONFIRMATIONS));
                let beside = [before.1, after.1]
                    .into_iter()
                    .filter(|rates| is_roughly(rates.middle(), expected.middle()));
                let bounds =
                    first.gain_until(last, beside.fold(expected, RealInterval::hull)).widened(by_rate);
                let fault = step([gain, bounds], shape, first.window().hull(until.window()));
                let effect = (first.probes.hull(last.probes), gain.least_size());
                self.changes.push(OwnChange { fault, is_significant: gain.least_size() > tolerance, effect });
            }
        }
        // A system clock that is made from the counter leaps with it. The run's own time does not.
        for (index, span) in spans.iter().enumerate().filter(|(_, span)| span.step().is_none()) {
            let lead = span.nanos() - span.probes.length() as f64;
            let leap = RealInterval::around(lead, SLACK * SETTLING_TIME as f64);
            if leap.low > 0.0 {
                let ticks =
                    RealInterval { low: leap.low * span.rates.low, high: leap.high * span.rates.high };
                // A worker that was held up seems to leap too, but then the run's time catches up.
                let later =
                    spans[index..].iter().find(|later| later.probes.after >= span.probes.by + SETTLING_TIME);
                let is_lasting = later.is_some_and(|later| {
                    // The system clock may run at another pace than the run's time, as it does after the leap.
                    let pace =
                        later.ends[1].nanos_since(&span.ends[1]) / (later.probes.by - span.probes.by) as f64;
                    let by_run = pace.max(1.0) * (later.probes.by - span.probes.after) as f64;
                    span.nanos() > (1.0 + SLACK / MARGIN) * by_run + SETTLING_TIME as f64
                });
                let fault = step([ticks; 2], StepShape::Sudden, span.window());
                let effect = (span.probes, ticks.low);
                self.changes.push(OwnChange { fault, is_significant: is_lasting, effect });
            }
        }
    }

    /// Whether this counter kept with the system clock while another made a change. That clears the clock.
    pub fn was_steady_during(&self, change: &OwnChange, counter: &OwnCounter) -> bool {
        let ((probes, least_gain), bursts) = (change.effect, &counter.timed);
        let is_quiet = !self.changes.iter().any(|own| own.fault.when.overlaps(change.fault.when));
        let gain = self.rates.filter(|_| is_quiet && counter.backward.is_empty()).and_then(|rates| {
            // The bursts of one probe are not quite simultaneous, so one more on each side is taken where there is one.
            let first = bursts.iter().rfind(|burst| burst.at < probes.after).or(bursts.first())?;
            let last = bursts.iter().find(|burst| burst.at > probes.by).or(bursts.last())?;
            let covers = first.line == last.line && first.at <= probes.after && last.at >= probes.by;
            let gain_to = |to| Span::new(first, to, true, 0.0).map(|span| span.gain_until(&span, rates));
            // It must not have left its rate on the way, and come back by a step of its own.
            let on_the_way = bursts.iter().filter(|burst| (first.at..last.at).contains(&burst.at));
            let furthest = on_the_way.filter_map(gain_to).map(RealInterval::least_size).fold(0.0, f64::max);
            Some(gain_to(last).filter(|_| covers)?.largest_size().max(furthest))
        });
        // A significant step is reported on this evidence alone, and a step of this counter may have cancelled most of it.
        let is_step = matches!(change.fault.kind, Trouble::Step { .. });
        let margin = if change.is_significant && is_step { MARGIN } else { SLACK };
        gain.is_some_and(|gain| margin * gain < least_gain - gain)
    }
}
