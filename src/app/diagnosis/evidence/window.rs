use crate::counter::units::Nanos;

/// Two times of the run between which something happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    /// When it was last seen not to have happened.
    pub after: Nanos,
    /// When it was first seen to have happened.
    pub by: Nanos,
}

impl Window {
    pub fn at(time: Nanos) -> Self {
        Self { after: time, by: time }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.after <= other.by && other.after <= self.by
    }

    pub fn hull(self, other: Self) -> Self {
        Self { after: self.after.min(other.after), by: self.by.max(other.by) }
    }

    /// The time that both hold, or else all that either does.
    pub fn narrowed_by(self, other: Self) -> Self {
        let common = Self { after: self.after.max(other.after), by: self.by.min(other.by) };
        if common.length() > 0 { common } else { self.hull(other) }
    }

    pub fn length(self) -> Nanos {
        self.by - self.after
    }
}
