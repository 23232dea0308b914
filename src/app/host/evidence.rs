//! What the host claims, and what its kernel's log says.

use super::observation::HostFacts;
use crate::app::kernel_log;
use crate::app::kernel_log::evidence::LogReading;
use crate::counter::clocksource::Clocksource;
use crate::counter::rate::ReferenceTolerance;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Host {
    /// With the clocksource as it is now.
    pub facts: HostFacts,
    pub log: LogReading,
}

impl Host {
    pub fn reference_tolerance(&self) -> Option<ReferenceTolerance> {
        let HostFacts { clocksource, reference_step, architecture, virtual_machine, .. } = &self.facts;
        ReferenceTolerance::of(clocksource.as_ref(), *reference_step, architecture, *virtual_machine)
    }

    pub fn new(facts: HostFacts) -> Self {
        Self { log: kernel_log::evidence::read(facts.kernel_log.as_deref().unwrap_or_default()), facts }
    }

    /// Whether the system clocks are the counter itself, scaled. Nothing is known of a clocksource with an unknown name.
    pub fn is_circular(&self) -> Option<bool> {
        match self.facts.clocksource.as_ref()? {
            Clocksource::Other(_) => None,
            known => Some(known.is_made_from_counter()),
        }
    }
}
