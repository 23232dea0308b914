/// A closed range of ticks that is proved to hold a shift.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    pub fn contains(self, ticks: i64) -> bool {
        self.low <= ticks && ticks <= self.high
    }

    pub fn width(self) -> i64 {
        self.high.saturating_sub(self.low)
    }

    pub fn middle(self) -> i64 {
        self.low.midpoint(self.high)
    }

    /// The largest shift, either way, that the interval allows.
    pub fn largest_size(self) -> i64 {
        self.high.max(self.low.saturating_neg())
    }

    /// What both allow, or `None` if they contradict each other.
    pub fn intersect(self, other: Self) -> Option<Self> {
        let common = Self { low: self.low.max(other.low), high: self.high.min(other.high) };
        (common.low <= common.high).then_some(common)
    }

    /// The least interval that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// How far apart the two are at least. Zero if they overlap.
    pub fn distance(self, other: Self) -> i64 {
        self.low.saturating_sub(other.high).max(other.low.saturating_sub(self.high)).max(0)
    }

    /// Holds the sum of any value in `self` and any in `other`.
    pub fn plus(self, other: Self) -> Self {
        Self { low: self.low.saturating_add(other.low), high: self.high.saturating_add(other.high) }
    }

    pub fn widened(self, by: i64) -> Self {
        self.plus(Self { low: -by, high: by })
    }

    /// The same shift seen from the other CPU.
    pub fn reversed(self) -> Self {
        Self { low: self.high.saturating_neg(), high: self.low.saturating_neg() }
    }
}

/// A closed range that holds a figure which is no whole number: a rate, or a time that was derived from ticks
/// or from a witness. Either end may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RealInterval {
    pub low: f64,
    pub high: f64,
}

impl RealInterval {
    pub fn around(middle: f64, error: f64) -> Self {
        Self { low: middle - error.abs(), high: middle + error.abs() }
    }

    /// What both allow, or `None` if they contradict each other.
    pub fn intersect(self, other: Self) -> Option<Self> {
        let common = Self { low: self.low.max(other.low), high: self.high.min(other.high) };
        (common.low <= common.high).then_some(common)
    }
}

impl RealInterval {
    pub const UNBOUNDED: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub fn is_finite(self) -> bool {
        self.width().is_finite()
    }

    pub fn shifted(self, by: f64) -> Self {
        Self { low: self.low + by, high: self.high + by }
    }

    pub fn widened(self, by: f64) -> Self {
        Self { low: self.low - by, high: self.high + by }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.intersect(other).is_some()
    }

    /// The narrowest interval that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    /// The size that the interval proves: zero if it holds zero.
    pub fn least_size(self) -> f64 {
        self.low.max(-self.high).max(0.0)
    }

    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn middle(self) -> f64 {
        self.low.midpoint(self.high)
    }

    /// The largest size, either way, that the interval allows.
    pub fn largest_size(self) -> f64 {
        self.high.max(-self.low)
    }
}
