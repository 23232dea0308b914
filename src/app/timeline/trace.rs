//! One figure over a whole run, in bounded memory and with detail where it changes.
//!
//! Each sample begins as a segment of its own. When there are too many, neighbours merge: first those that are short
//! and alike. So a quiet hour becomes one segment, while a fault of a second keeps both of its edges.

use super::window::Window;
use crate::app::base::chart::Point;
use crate::counter::units::{Nanos, SECOND};

/// No line is drawn across a longer time without a sample.
const LONGEST_GAP: Nanos = 5 * SECOND;
/// A gap is kept as a change of this many times the noise would be.
const WEIGHT_OF_A_GAP: f64 = 1e3;
/// A wide chart has about this many dots across.
const POINTS_ACROSS: Nanos = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segment {
    /// The times of its first and its last sample.
    pub from: Nanos,
    pub until: Nanos,
    pub least: f64,
    pub greatest: f64,
    pub mean: f64,
    first: f64,
    last: f64,
    samples: f64,
}

impl Segment {
    fn of(at: Nanos, value: f64) -> Self {
        let (least, greatest, mean) = (value, value, value);
        Self { from: at, until: at, least, greatest, mean, first: value, last: value, samples: 1.0 }
    }

    fn merged(self, later: Self) -> Self {
        let samples = self.samples + later.samples;
        Self {
            until: later.until,
            least: self.least.min(later.least),
            greatest: self.greatest.max(later.greatest),
            mean: self.mean + (later.mean - self.mean) * later.samples / samples,
            last: later.last,
            samples,
            ..self
        }
    }

    /// Level if its samples lie within `noise` of each other. Otherwise it goes through both ends and any peak.
    fn points(&self, noise: f64) -> impl Iterator<Item = Point> {
        let (from, until) = (self.from as f64, self.until as f64);
        let is_level = self.greatest - self.least <= noise;
        let (first, last) = if is_level { (self.mean, self.mean) } else { (self.first, self.last) };
        let peaks = [
            (self.greatest > first.max(last) + noise).then_some(self.greatest),
            (self.least < first.min(last) - noise).then_some(self.least),
        ];
        // Nobody knows any longer when the peak was, so it is drawn as a spike in the middle.
        let spike = move |peak| [self.mean, peak, self.mean].map(|y| Point { x: from.midpoint(until), y });
        let spikes = peaks.into_iter().flatten().flat_map(spike);
        [Point { x: from, y: first }].into_iter().chain(spikes).chain([Point { x: until, y: last }])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    segments: Vec<Segment>,
    room: usize,
}

impl Default for Trace {
    fn default() -> Self {
        Self::with_room(512)
    }
}

impl Trace {
    pub fn with_room(room: usize) -> Self {
        Self { segments: Vec::new(), room }
    }

    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// Of several values at one time, the greatest counts.
    pub fn raise(&mut self, at: Nanos, value: f64) {
        self.add(at, value, f64::max);
    }

    /// Of several values at one time, the least counts.
    pub fn lower(&mut self, at: Nanos, value: f64) {
        self.add(at, value, f64::min);
    }

    #[inline]
    fn add(&mut self, at: Nanos, value: f64, choose: impl Fn(f64, f64) -> f64) {
        match self.segments.last_mut() {
            _ if !value.is_finite() => {}
            // The latest segments are never merged, so this is a single sample.
            Some(latest) if at <= latest.until => {
                *latest = Segment::of(latest.until, choose(latest.mean, value))
            }
            _ => {
                if self.segments.len() >= self.room {
                    self.compact();
                }
                self.segments.push(Segment::of(at, value));
            }
        }
    }

    /// Merges up to half of the neighbours, apart from the latest quarter.
    #[cold]
    fn compact(&mut self) {
        let older = &self.segments[..self.segments.len() * 3 / 4];
        let changes = || older.windows(2).map(|pair| (pair[1].mean - pair[0].mean).abs());
        let noise = middle_of(changes().collect()).max(1e-12);
        let cost = |(pair, change): (&[Segment], f64)| {
            let gap = if pair[1].from - pair[0].until > LONGEST_GAP { WEIGHT_OF_A_GAP } else { 0.0 };
            (pair[1].until - pair[0].from) as f64 * (1.0 + change / noise + gap).powi(2)
        };
        let costs: Vec<f64> = older.windows(2).zip(changes()).map(cost).collect();
        let limit = middle_of(costs.clone());
        let (mut read, mut written) = (0, 0);
        while read < self.segments.len() {
            let (segment, merges) = (self.segments[read], costs.get(read).is_some_and(|&cost| cost <= limit));
            self.segments[written] = if merges { segment.merged(self.segments[read + 1]) } else { segment };
            (read, written) = (read + 1 + usize::from(merges), written + 1);
        }
        self.segments.truncate(written);
    }

    /// Those that reach into the window, and one more on each side.
    pub fn around(&self, window: Window) -> &[Segment] {
        let first = self.segments.partition_point(|segment| segment.until < window.from).saturating_sub(1);
        let end = self.segments.partition_point(|segment| segment.from <= window.until) + 1;
        &self.segments[first..end.min(self.segments.len())]
    }

    /// The value at the nearest sample. `None` if nothing was measured near that time.
    pub fn value_at(&self, at: Nanos, noise: f64) -> Option<f64> {
        let distance = |segment: &&Segment| (segment.from - at).max(at - segment.until).max(0);
        let near = self.around(Window { from: at, until: at }).iter();
        let nearest = near.filter(|segment| distance(segment) <= LONGEST_GAP).min_by_key(distance)?;
        let at = at.clamp(nearest.from, nearest.until);
        let line: Vec<Point> = nearest.points(noise).collect();
        Window { from: at, until: at }.clip(&line).first().map(|point| point.y)
    }

    /// A line for each stretch without a gap. Samples that would share a dot are averaged, if they lie within `noise`.
    pub fn lines(&self, window: Window, noise: f64) -> Vec<Vec<Point>> {
        let dot = window.length() / POINTS_ACROSS;
        let line = |unbroken: &[Segment]| {
            let mut shown: Vec<Segment> = Vec::new();
            for &segment in unbroken {
                match shown.last_mut().map(|last| (last.merged(segment), last)) {
                    Some((both, last))
                        if both.until - both.from <= dot && both.greatest - both.least <= noise =>
                    {
                        *last = both
                    }
                    _ => shown.push(segment),
                }
            }
            window.clip(&Vec::from_iter(shown.iter().flat_map(|segment| segment.points(noise))))
        };
        let unbroken = self.around(window).chunk_by(|a, b| b.from - a.until <= LONGEST_GAP);
        unbroken.map(line).filter(|line| !line.is_empty()).collect()
    }
}

/// Half of the values are no greater than this one.
fn middle_of(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// Follows the median of a positive figure, by a step towards each value.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunningMedian(Option<f64>);

impl RunningMedian {
    const STEP: f64 = 1.1;
    /// Pairs within a socket and across sockets differ by less. A worker that was interrupted gives far more.
    const OUTLIER: f64 = 4.0;

    /// Takes in a value, and says whether it is far above the usual.
    pub fn is_outlier(&mut self, value: f64) -> bool {
        let (value, usual) = (value.max(1.0), self.0.unwrap_or(value.max(1.0)));
        self.0 = Some(if value > usual { usual * Self::STEP } else { usual / Self::STEP });
        value > Self::OUTLIER * usual
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::units::{HOUR, MILLISECOND};

    const PERIOD: Nanos = 250 * MILLISECOND;

    fn noisy(length: Nanos, signal: impl Fn(Nanos) -> Option<f64>) -> Trace {
        let (mut trace, mut random) = (Trace::default(), fastrand::Rng::with_seed(1));
        for at in (0..length).step_by(PERIOD as usize) {
            signal(at).into_iter().for_each(|value| trace.raise(at, value + random.f64()));
        }
        assert!(trace.segments.len() <= trace.room);
        trace
    }

    #[test]
    fn a_second_keeps_its_edges_through_eight_hours() {
        let trace = noisy(8 * HOUR, |at| Some(if (HOUR..HOUR + SECOND).contains(&at) { 500.0 } else { 0.0 }));
        let lines = trace.lines(Window { from: HOUR - 2 * SECOND, until: HOUR + 3 * SECOND }, 2.0);
        let raised: Vec<_> =
            lines[0].iter().filter(|point| point.y > 2.0).map(|point| point.x as Nanos).collect();
        assert_eq!((lines.len(), raised[0], raised[raised.len() - 1]), (1, HOUR, HOUR + SECOND - PERIOD));
        let levels = [-PERIOD, 0, SECOND].map(|after| trace.value_at(HOUR + after, 2.0).unwrap() as i64);
        assert_eq!(levels, [0, 500, 0]);
    }

    #[test]
    fn no_peak_is_lost_when_there_are_more_peaks_than_room() {
        let height = |at| {
            if at == HOUR {
                90.0
            } else if at % (4 * SECOND) == 0 {
                50.0
            } else {
                0.0
            }
        };
        let trace = noisy(2 * HOUR, |at| Some(height(at)));
        assert!(trace.lines(Window { from: 0, until: 2 * HOUR }, 2.0)[0].iter().any(|point| point.y >= 90.0));
    }

    #[test]
    fn time_without_samples_stays_empty() {
        let trace = noisy(2 * HOUR, |at| (!(HOUR..HOUR + 20 * SECOND).contains(&at)).then_some(0.0));
        assert_eq!(trace.lines(Window { from: 0, until: 2 * HOUR }, 2.0).len(), 2);
        assert_eq!(trace.value_at(HOUR + 10 * SECOND, 2.0), None);
    }
}
