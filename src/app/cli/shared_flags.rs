//! Which of the shared flags a command's help offers.
//!
//! Every command parses them all, so that they may stand before its name, and so that it can say why it refuses one.

use clap::{Arg, Args, Command, ValueEnum};

use super::args::Common;
use super::explore::ViewArgs;
use crate::app::base::format::Format;

/// For a command that probes a real, simulated or replayed machine.
pub const MEASURING: Offer = Offer { measures: true, formats: Format::ALL, also: &[] };
/// For one that also asks witnesses of true time.
pub const WITH_WITNESSES: Offer = MEASURING.and(WITNESS_FLAGS);
/// For one that only writes text.
pub const WRITING: Offer = Offer { measures: false, formats: &[Format::Text], also: &[] };

const WITNESS_FLAGS: &[&str] = &["ntp", "chrony", "ptp"];

pub struct Offer {
    measures: bool,
    formats: &'static [Format],
    also: &'static [&'static str],
}

impl Offer {
    /// With these flags too, which are named as their fields are.
    pub const fn and(self, also: &'static [&'static str]) -> Self {
        Self { also, ..self }
    }

    pub const fn in_formats(self, formats: &'static [Format]) -> Self {
        Self { formats, ..self }
    }

    /// All shared flags, with those hidden that are not offered.
    pub fn flags(&self) -> Vec<Arg> {
        let all = ViewArgs::augment_args(Common::augment_args(Command::new("shared")));
        all.get_arguments().filter(|flag| flag.is_global_set()).map(|flag| self.shown(flag.clone())).collect()
    }

    fn shown(&self, flag: Arg) -> Arg {
        let is_offered = match flag.get_id().as_str() {
            name if self.also.contains(&name) => true,
            "output" => true,
            "format" | "ascii" | "color" => self.formats.len() > 1,
            "json" => self.formats.contains(&Format::Json),
            name => self.measures && name != "no_mouse" && !WITNESS_FLAGS.contains(&name),
        };
        if flag.get_id() != "format" || self.formats == Format::ALL {
            return flag.hide(!is_offered);
        }
        let values = self.formats.iter().filter_map(ValueEnum::to_possible_value);
        let names = values.map(|value| value.get_name().to_owned()).collect::<Vec<_>>().join(", ");
        let help = format!("{} [possible values: {names}]", flag.get_help().cloned().unwrap_or_default());
        flag.hide(!is_offered).hide_possible_values(true).help(help)
    }
}
