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

    pub fn length(self) -> Nanos {
        self.by - self.after
    }
}
