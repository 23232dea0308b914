//! The section of a report on the host.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::observation::Ntp;
use crate::app::base::collect::InsertAll;
use crate::app::base::document::Block;
use crate::app::base::gauges::{Gauges, flag};
use crate::app::base::section::{null_because, or_dash, outward};
use crate::app::base::show;
use crate::app::calibration::frequencies::{FrequencyFigure, FrequencySource};
use crate::app::kernel_log::findings::paste::JudgedHost;
use crate::app::kernel_log::report::PasteSection;
use crate::app::run::snapshot::Snapshot;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::CpuSet;

/// What the processor, the kernel and the hypervisor claim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Host {
    pub architecture: Option<String>,
    pub kernel: Option<String>,
    pub cpu_model: Option<String>,
    /// The machine's maker and model. In a cloud that is usually the instance type.
    pub product: Option<String>,
    /// The firmware's maker, version and date.
    pub firmware: Option<String>,
    pub microcode: Option<String>,
    pub virtual_machine: bool,
    pub hypervisor: Option<String>,
    pub invariant: Option<bool>,
    pub counter_flags: Vec<String>,
    /// The CPU list of each socket.
    pub sockets: BTreeMap<u32, String>,
    /// The same for each NUMA node.
    pub nodes: BTreeMap<u32, String>,
    /// The same for each last-level cache, numbered in the order of their lowest CPUs.
    pub caches: BTreeMap<u32, String>,
    /// The same for each core.
    pub cores: BTreeMap<u32, String>,
    pub clocksource: Option<String>,
    pub available_clocksources: Vec<String>,
    /// Only those that concern clocks.
    pub boot_parameters: Vec<String>,
    pub ntp: Option<Ntp>,
    pub frequencies: Vec<Frequency>,
    /// Only the lines that concern clocks.
    pub kernel_log: Option<Vec<String>>,
    /// Present only for `--kernel-log`. If that holds several hosts, the other keys are of the first with the gravest verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paste: Option<PasteSection>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Frequency {
    pub source: String,
    pub hz: f64,
    /// Above the measured frequency.
    pub offset_ppm: Option<f64>,
}

null_because!(Host {
    architecture, kernel, cpu_model, product, firmware, microcode, hypervisor, invariant, clocksource, ntp => "the machine does not say";
    frequencies => "the frequency was not measured";
    kernel_log => "the log cannot be read by this user, or has no line about clocks";
});

impl Host {
    pub fn of(snapshot: &Snapshot) -> Self {
        let facts = snapshot.host.facts.clone();
        let lists = |units: &BTreeMap<u32, CpuSet>| {
            units.iter().map(|(&number, cpus)| (number, cpus.to_string())).insert_all()
        };
        let frequency = |figure: FrequencyFigure| Frequency {
            source: figure.source.to_string(),
            hz: figure.hz,
            offset_ppm: figure.ppm_above_measured.map(outward),
        };
        Self {
            architecture: (!facts.architecture.is_empty()).then_some(facts.architecture),
            kernel: facts.kernel,
            cpu_model: facts.cpu_model,
            product: facts.product,
            firmware: facts.firmware,
            microcode: facts.microcode,
            virtual_machine: facts.virtual_machine,
            hypervisor: facts.hypervisor,
            invariant: facts.invariant,
            counter_flags: facts.counter_flags,
            sockets: lists(&facts.topology.sockets),
            nodes: lists(&facts.topology.nodes),
            caches: lists(&facts.topology.caches),
            cores: lists(&facts.topology.cores),
            clocksource: facts.clocksource.or(snapshot.host.log.clocksource.clone()).map(String::from),
            available_clocksources: facts.available_clocksources.into_iter().map(String::from).collect(),
            boot_parameters: facts.boot_parameters,
            ntp: facts.ntp,
            frequencies: snapshot.frequencies().into_iter().map(frequency).collect(),
            kernel_log: facts.kernel_log.filter(|lines| !lines.is_empty()),
            paste: None,
        }
    }

    pub fn of_paste(host: &JudgedHost, section: PasteSection) -> Self {
        let frequency = host.boot.log.frequency.map(|used| Frequency {
            source: FrequencySource::KernelLog.to_string(),
            hz: used.hz,
            offset_ppm: None,
        });
        Self {
            virtual_machine: host.boot.is_guest,
            hypervisor: host.hypervisor.map(String::from),
            clocksource: host.boot.clocksource.map(Clocksource::to_string),
            boot_parameters: host.boot.parameters.to_vec(),
            frequencies: Vec::from_iter(frequency),
            kernel_log: Some(host.log.kernel_lines.clone()),
            paste: Some(section),
            ..Self::default()
        }
    }

    /// For the overview.
    pub fn line(&self, cpus: usize) -> String {
        let parts = [
            self.cpu_model.clone().or(self.architecture.clone()),
            Some(show::counted(cpus as u64, "CPU")),
            self.clocksource.as_ref().map(|name| format!("clocksource {name}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    pub fn frequency_table(&self) -> Block {
        let rows = self.frequencies.iter().map(|found| {
            vec![found.source.clone(), show::hertz(found.hz), or_dash(found.offset_ppm, show::signed)]
        });
        Block::table(&["Source", ">Frequency", ">Against measured, ppm"], rows)
    }

    pub fn blocks(&self) -> Vec<Block> {
        if let Some(paste) = &self.paste {
            return self.blocks_of_paste(paste);
        }
        let log = match &self.kernel_log {
            Some(lines) => Block::Verbatim(lines.clone()),
            None => Block::Paragraph(
                "Unavailable: it cannot be read by this user, or has no line about clocks.".into(),
            ),
        };
        vec![Block::Facts(self.facts()), self.frequency_table(), Block::Heading("Kernel log".into()), log]
    }

    fn blocks_of_paste(&self, paste: &PasteSection) -> Vec<Block> {
        let mut blocks = paste.blocks();
        let of_host = paste.gravest_of_many().map_or(String::new(), |number| format!(" of host {number}"));
        let facts = Block::facts([
            ("Hypervisor", self.hypervisor.clone()),
            ("Clocksource", self.clocksource.clone()),
            ("Frequency", self.frequencies.first().map(|used| show::hertz(used.hz))),
        ]);
        match self.kernel_log.clone().unwrap_or_default() {
            lines if lines.is_empty() => blocks.push(facts),
            lines => {
                blocks.extend([Block::Heading(format!("Kernel log{of_host}")), Block::Verbatim(lines), facts])
            }
        }
        blocks
    }

    pub fn gauges(&self, gauges: &mut Gauges) {
        gauges.single(
            "kernel_synchronized",
            "1 if a time daemon has told the kernel that wall time is synchronised.",
            self.ntp.and_then(|ntp| flag(ntp.synchronized)),
        );
        gauges.single(
            "pending_leap_seconds",
            "The leap second that the kernel will insert (1) or delete (-1) at midnight UTC.",
            self.ntp.map(|ntp| ntp.pending_leap_s.into()),
        );
    }

    /// `2 sockets, 2 nodes, 24 cache groups, 192 cores`, without the levels that are unknown.
    fn topology_in_words(&self) -> Option<String> {
        let levels = [
            (&self.sockets, "socket"),
            (&self.nodes, "node"),
            (&self.caches, "cache group"),
            (&self.cores, "core"),
        ];
        let known = levels.into_iter().filter(|(units, _)| !units.is_empty());
        known
            .map(|(units, name)| show::counted(units.len() as u64, name))
            .reduce(|all, more| format!("{all}, {more}"))
    }

    /// Names and values, for the report and the screen alike.
    pub fn facts(&self) -> Vec<(String, String)> {
        let is_machine = self.architecture.is_some();
        let list = |words: &[String]| {
            is_machine.then(|| if words.is_empty() { "none".into() } else { words.join(" ") })
        };
        let sockets = self
            .sockets
            .iter()
            .map(|(socket, cpus)| format!("{socket}: CPUs {cpus}"))
            .collect::<Vec<_>>()
            .join("; ");
        let facts = [
            ("Machine", self.product.clone()),
            ("Firmware", self.firmware.clone()),
            ("Processor", self.cpu_model.clone()),
            ("Microcode", self.microcode.clone()),
            (
                "Kernel",
                self.architecture
                    .as_ref()
                    .map(|name| format!("{} on {name}", self.kernel.as_deref().unwrap_or("Linux"))),
            ),
            (
                "Hypervisor",
                is_machine.then(|| {
                    self.hypervisor
                        .clone()
                        .unwrap_or(if self.virtual_machine { "unnamed" } else { "none seen" }.into())
                }),
            ),
            ("Topology", self.topology_in_words()),
            ("Sockets", (!sockets.is_empty()).then_some(sockets)),
            (
                "Invariant rate",
                self.invariant.map(|promised| if promised { "promised" } else { "not promised" }.into()),
            ),
            ("Counter flags", list(&self.counter_flags)),
            ("Clocksource", self.clocksource.clone().or(is_machine.then(|| "unavailable".into()))),
            (
                "Also available",
                list(
                    &self
                        .available_clocksources
                        .iter()
                        .filter(|&name| Some(name) != self.clocksource.as_ref())
                        .cloned()
                        .collect::<Vec<_>>(),
                ),
            ),
            ("Boot parameters", list(&self.boot_parameters)),
        ];
        let facts = facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
        facts
            .chain(self.ntp.into_iter().flat_map(crate::app::true_time::report::synchronisation_facts))
            .collect()
    }
}
