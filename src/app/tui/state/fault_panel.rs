//! The faults that the user plants by hand.

use crate::app::base::stepping::next_of;
use crate::app::run::fault::{Fault, FaultKind};
use crate::counter::cpu_set::CpuSet;
use crate::input::parse::Span;

const MOST_FAULTS: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct FaultPanel {
    pub is_open: bool,
    pub list: Vec<Fault>,
    pub chosen: usize,
}

impl FaultPanel {
    pub fn new(planted: &[Fault]) -> Self {
        Self { list: planted.to_vec(), ..Self::default() }
    }

    /// Goes back to what is planted, after the source has refused a change.
    pub fn restore(&mut self, planted: &[Fault]) {
        *self = Self { is_open: self.is_open, ..Self::new(planted) };
    }

    pub fn add(&mut self, text: &str) -> Result<(), String> {
        if self.list.len() >= MOST_FAULTS {
            return Err(format!("{MOST_FAULTS} faults are the most; remove one first."));
        }
        self.list.push(parse(text)?);
        self.chosen = self.list.len() - 1;
        Ok(())
    }

    pub fn add_on_last_cpu(&mut self, kind: &str, cpus: &CpuSet) -> Result<(), String> {
        self.add(&format!("{}:{kind}", cpus.iter().last().unwrap_or(0)))
    }

    fn chosen_fault(&mut self) -> Result<&mut Fault, String> {
        self.list.get_mut(self.chosen).ok_or_else(|| "There is no fault yet: press o, d or t.".into())
    }

    pub fn remove(&mut self) -> Result<(), String> {
        self.chosen_fault()?;
        self.list.remove(self.chosen);
        self.chosen = self.chosen.saturating_sub(1);
        Ok(())
    }

    pub fn move_to_next_cpu(&mut self, by: isize, cpus: &CpuSet) -> Result<(), String> {
        let fault = self.chosen_fault()?;
        let from = fault
            .cpus
            .as_ref()
            .and_then(CpuSet::first)
            .or(cpus.first())
            .filter(|_| !cpus.is_empty())
            .ok_or("There is no CPU.")?;
        let text = fault.to_string();
        *fault = parse(&format!(
            "{}:{}",
            next_of(cpus.as_slice(), from, by),
            text.split_once(':').map_or("", |parts| parts.1)
        ))?;
        Ok(())
    }

    /// Doubles or halves the chosen fault.
    pub fn resize(&mut self, doublings: i32) -> Result<(), String> {
        let fault = self.chosen_fault()?;
        let factor = 2_f64.powi(doublings);
        let whole = |size: i64| {
            if size.unsigned_abs() == 1 && doublings < 0 { size } else { (size as f64 * factor) as i64 }
        };
        let value = match fault.kind {
            FaultKind::Offset(Span::Ticks(ticks)) | FaultKind::Glitch { size: Span::Ticks(ticks), .. } => {
                format!("{}ticks", whole(ticks))
            }
            FaultKind::Offset(Span::Nanos(nanos))
            | FaultKind::Glitch { size: Span::Nanos(nanos), .. }
            | FaultKind::Suspend(nanos)
            | FaultKind::WallStep(nanos)
            | FaultKind::MonotonicStep(nanos) => format!("{}ns", whole(nanos)),
            FaultKind::Drift { ppm } | FaultKind::Slew { ppm } => format!("{}ppm", ppm * factor),
            FaultKind::Scaling(share) => (share * factor).to_string(),
            _ => return Err("This fault has no size.".into()),
        };
        let text = fault.to_string();
        let (name, rest) = text.split_once('=').unwrap_or((&text, ""));
        *fault = parse(&format!("{name}={value}{}", rest.find(['/', '@']).map_or("", |end| &rest[end..])))?;
        Ok(())
    }
}

fn parse(text: &str) -> Result<Fault, String> {
    text.parse::<Fault>().map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resizing_and_moving_keep_the_rest_of_a_fault() {
        let mut panel = FaultPanel::new(&["4:glitch=-100ticks/2ms@1s".parse().unwrap()]);
        panel.resize(1).unwrap();
        panel.move_to_next_cpu(1, &"0,4,9".parse().unwrap()).unwrap();
        assert_eq!(panel.list[0].to_string(), "9:glitch=-200ticks/2ms@1s");
        panel.remove().unwrap();
        assert!(panel.resize(1).unwrap_err().contains("no fault"));
    }
}
