//! Fills an ordered map or set without a sort.

/// `collect` sorts the items first, and so compiles some 10 kB of code for each place that calls it.
pub trait InsertAll: Iterator + Sized {
    /// Inserts the items one by one. The result is that of `collect`.
    fn insert_all<C: Default + Extend<Self::Item>>(self) -> C {
        let mut all = C::default();
        all.extend(self);
        all
    }
}

impl<I: Iterator> InsertAll for I {}
