use crate::app::run::events::Event;

/// One event, or many of one id as a count.
#[derive(Clone, Debug, PartialEq)]
pub struct NewsItem {
    /// Of many, the largest, with the CPUs of all.
    pub event: Event,
    pub count: u64,
}

impl NewsItem {
    /// In nanoseconds, in whichever direction.
    pub fn size(&self) -> f64 {
        self.event.size_nanos.map_or(0.0, f64::abs)
    }
}
