//! What a report says to people, and in which order.

use super::sections::{CalibrationSection, CostRow, CpuBounds, Host, Monotonicity, Shift};
use super::{Focus, Report};
use crate::app::base::document::Block;
use crate::app::base::figure::Figure;
use crate::app::base::format::Content;
use crate::app::base::id::{FindingId, Severity, Verdict};
use crate::app::base::show;
use crate::app::conversion::report::Conversion;
use crate::app::stalls::report::StallSection;

/// Longer tables are cut to the worst rows; JSON has them all.
const MOST_CPU_ROWS: usize = 16;
const OVERVIEW_CLOCKS: [&str; 3] = ["rdtsc", "monotonic", "monotonic-coarse"];

impl Report {
    /// The verdict and the answers.
    pub fn opening(&self) -> Vec<Block> {
        let mut blocks = Vec::from_iter(self.banner().map(Block::Label));
        blocks.push(match self.focus {
            // The verdict is on the calibration, if there was one, and would read as praise of the parameters.
            Focus::Conversion if self.verdict == Verdict::Pass => Block::Paragraph(self.summary.clone()),
            _ => Block::Verdict(self.verdict, self.summary.clone()),
        });
        blocks.extend(self.incomplete.clone().map(Block::Paragraph));
        let answers = self.answers.iter().filter(|_| self.focus != Focus::Cost);
        blocks.push(Block::Facts(
            answers
                .map(|answer| (answer.question.clone(), format!("{}: {}", answer.word(), answer.detail)))
                .collect(),
        ));
        blocks.push(self.circumstances());
        blocks
    }

    /// Which machine, when, and how closely it was watched.
    fn circumstances(&self) -> Block {
        let run = |date| format!("{} from {date}", show::time(self.duration_s * 1e9));
        Block::facts([
            ("Label", self.label.clone()),
            ("Run", self.started_at.as_ref().map(run)),
            ("Watched", self.observed.as_ref().map(super::observed::Observed::phrase)),
        ])
    }

    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks = self.opening();
        let (notes, faults): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|finding| finding.severity == Severity::Info);
        blocks.extend(faults.into_iter().cloned().map(Block::Finding));
        match self.focus {
            Focus::Overview => blocks.extend(self.overview()),
            Focus::Shift => blocks.extend(
                self.shift
                    .iter()
                    .zip(&self.monotonicity)
                    .flat_map(|(shift, order)| shift_in_full(shift, order)),
            ),
            Focus::Calibration => {
                blocks.extend(self.calibration.iter().map(calibration_in_full));
                blocks.extend(self.host.iter().map(frequencies));
            }
            Focus::Conversion => blocks.extend(self.conversion.iter().flat_map(Conversion::blocks)),
            Focus::Cost => {
                blocks.extend(self.costs.iter().flat_map(|costs| costs_in_full(costs)));
                let rows =
                    self.unavailable_clocks.iter().map(|(clock, error)| vec![clock.clone(), error.clone()]);
                blocks.push(Block::table(&["Unavailable", "Error"], rows));
            }
            #[cfg(feature = "cpi")]
            Focus::Cpi { top } => return self.profile_blocks(top),
            Focus::Stalls => blocks.extend(self.stalls.iter().flat_map(StallSection::blocks)),
            Focus::Host => blocks.extend(self.host.iter().flat_map(host_in_full)),
        }
        blocks.extend(self.true_time.iter().map(|section| section.block()));
        let note = |finding: &crate::app::base::words::FindingText| match finding.cpus.is_empty() {
            true => (finding.id.name().to_owned(), finding.summary.clone()),
            false => (finding.id.name().to_owned(), format!("{} {}", finding.summary, finding.evidence)),
        };
        blocks.push(Block::Facts(notes.into_iter().map(note).collect()));
        blocks.retain(|block| match block {
            Block::Facts(facts) => !facts.is_empty(),
            Block::Table(table) => !table.rows.is_empty(),
            _ => true,
        });
        blocks
    }

    fn overview(&self) -> Vec<Block> {
        let cost = |name: &&str| {
            self.costs
                .iter()
                .flatten()
                .find(|cost| cost.clock == *name)
                .map(|cost| format!("{name} {}", show::time(cost.median_ns)))
        };
        let costs: Vec<_> = OVERVIEW_CLOCKS.iter().filter_map(cost).collect();
        let conversion = self.conversion.as_ref().and_then(|found| {
            Some(format!(
                "mult {}, bit shift {}, off by {} ns a second",
                found.mult?,
                found.shift?,
                show::number(found.error_ns_per_second.abs())
            ))
        });
        let watch = self.watch.as_ref().filter(|_| self.duration_s >= 1.0);
        let drift = watch.map(|watch| {
            let per_day = |clock: &crate::app::watch::report::ClockDriftRow| {
                Some(format!(
                    "{} against {}",
                    crate::app::run::wording::phrases::per_day(clock.per_day()?),
                    clock.clock
                ))
            };
            watch.clocks.iter().take(2).filter_map(per_day).collect::<Vec<_>>().join("; ")
        });
        let facts = Block::facts([
            ("Machine", self.host.as_ref().map(|host| machine(host, self.cpus.tested.len()))),
            ("Shift", self.shift.as_ref().and_then(shift_line)),
            ("Monotonicity", self.monotonicity.as_ref().map(order_line)),
            ("Frequency", self.calibration.as_ref().map(frequency_line)),
            ("Conversion", conversion),
            ("Read cost", (!costs.is_empty()).then(|| costs.join(", "))),
            ("Stalls", self.stalls.as_ref().and_then(StallSection::line)),
            ("Error a day", drift.filter(|text| !text.is_empty())),
        ]);
        let events = self
            .watch
            .iter()
            .flat_map(|watch| &watch.events)
            .filter(|event| event.id != FindingId::Stall.name())
            .map(|event| {
                (
                    event.time.clone().unwrap_or_default(),
                    format!("{} in: {}", show::time_in_run((event.at_s * 1e9).round() as i64), event.what),
                )
            });
        let events: Vec<_> = events.collect();
        let at_fault = self.shift.iter().filter(|shift| shift.per_cpu.iter().any(|bounds| !bounds.agrees));
        let mut blocks = vec![facts];
        blocks.extend(at_fault.flat_map(|shift| cpu_table(shift, 4)));
        if !events.is_empty() {
            blocks.extend([Block::Heading("Events".into()), Block::Facts(events)]);
        }
        blocks
    }
}

fn machine(host: &Host, cpus: usize) -> String {
    let parts = [
        host.cpu_model.clone().or(host.architecture.clone()),
        Some(show::counted(cpus as u64, "CPU")),
        host.clocksource.as_ref().map(|name| format!("clocksource {name}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn shift_line(shift: &Shift) -> Option<String> {
    let (ticks, nanos) = (show::grouped(shift.worst_pair_ticks?), show::bound(shift.worst_pair_ns?));
    let now = shift.present_worst_pair_ns.filter(|&now| Some(2.0 * now) < shift.worst_pair_ns);
    let now = now.map(|now| format!("; at most {} now", show::bound(now))).unwrap_or_default();
    Some(format!("at most {nanos} ({ticks} ticks) between any two CPUs, by {}{now}", shift.method.name()))
}

fn order_line(order: &Monotonicity) -> String {
    let seen = match order.violations {
        0 => "no backward step".into(),
        count => show::counted(count, "backward step"),
    };
    let floor = order.floor_ns.map(|nanos| format!("; shifts under {} may hide", show::bound(nanos)));
    format!("{seen} in {} reads{}", show::count(order.reads), floor.unwrap_or_default())
}

fn frequency_line(calibration: &CalibrationSection) -> String {
    let (hz, error) = (show::hertz(calibration.hz), show::rate(calibration.error_ppb / 1e3));
    match calibration.circular {
        Some(false) => format!("{hz} ± {error} against {}", calibration.reference),
        circular => format!("{hz} ± {error} ({})", crate::app::true_time::wording::whose_frequency(circular)),
    }
}

pub fn or_dash<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or_else(|| "-".into(), show)
}

fn cpu_table(shift: &Shift, most: usize) -> Vec<Block> {
    let mut others: Vec<&CpuBounds> =
        shift.per_cpu.iter().filter(|bounds| bounds.cpu != shift.reference_cpu).collect();
    let reach = |bounds: &CpuBounds| {
        bounds.low_ticks.zip(bounds.high_ticks).map_or(i64::MAX, |(low, high)| high.max(low.saturating_neg()))
    };
    others.sort_by_key(|bounds| (bounds.agrees, std::cmp::Reverse(reach(bounds))));
    let row = |bounds: &&CpuBounds| {
        let state = match bounds.low_ticks {
            Some(..=0) if !bounds.agrees && bounds.high_ticks >= Some(0) => "at fault; in step now",
            _ if !bounds.agrees => "at fault",
            Some(_) => "agrees",
            None => "no evidence",
        };
        let ticks = [bounds.low_ticks, bounds.high_ticks].map(|ticks| or_dash(ticks, show::grouped));
        let times = [or_dash(bounds.low_ns, show::at_least), or_dash(bounds.high_ns, show::at_most)];
        [bounds.cpu.to_string()].into_iter().chain(ticks).chain(times).chain([state.into()]).collect()
    };
    let against = format!("Against CPU {}", shift.reference_cpu);
    let table = Block::table(
        &[">CPU", ">Low, ticks", ">High, ticks", ">Low", ">High", &against],
        others.iter().take(most).map(row),
    );
    match others.len().saturating_sub(most) {
        0 => vec![table],
        rest => {
            vec![table, Block::Paragraph(format!("And {rest} more, none worse; --json lists every CPU."))]
        }
    }
}

fn shift_in_full(shift: &Shift, order: &Monotonicity) -> Vec<Block> {
    let pairs = order.worst_pairs.iter().map(|pair| {
        let counts =
            [pair.worst_ticks.into(), pair.violations.into(), i128::from(pair.reads)].map(show::grouped);
        [pair.from_cpu.to_string(), pair.to_cpu.to_string()].into_iter().chain(counts).collect()
    });
    let mut blocks =
        vec![Block::facts([("Shift", shift_line(shift)), ("Monotonicity", Some(order_line(order)))])];
    blocks.extend(cpu_table(shift, MOST_CPU_ROWS));
    blocks
        .push(Block::table(&[">From CPU", ">To CPU", ">Worst step back, ticks", ">Times", ">Reads"], pairs));
    blocks
}

fn calibration_in_full(calibration: &CalibrationSection) -> Block {
    let (method, span) = (calibration.method.name(), show::time(calibration.span_ms * 1e6));
    Block::facts([
        (
            "Method",
            Some(format!(
                "{method}, {} over {span} on CPU {}",
                show::counted(calibration.samples as u64, "sample"),
                calibration.cpu
            )),
        ),
        ("Reference", Some(calibration.reference.clone())),
        ("Frequency", Some(frequency_line(calibration))),
        (
            "Counter wraps",
            calibration.wrap_after_s.map(|seconds| format!("in {}", show::time(seconds * 1e9))),
        ),
    ])
}

fn frequencies(host: &Host) -> Block {
    let rows = host.frequencies.iter().map(|found| {
        vec![found.source.clone(), show::hertz(found.hz), or_dash(found.offset_ppm, show::signed)]
    });
    Block::table(&["Source", ">Frequency", ">Against measured, ppm"], rows)
}

fn costs_in_full(costs: &[CostRow]) -> Vec<Block> {
    let row = |cost: &CostRow| {
        let times = [Some(cost.median_ns), Some(cost.p99_ns), cost.all_cpus_median_ns]
            .map(|nanos| or_dash(nanos, show::number));
        let steps = [cost.step_ns, cost.claimed_step_ns.map(|nanos| nanos as f64)]
            .map(|nanos| or_dash(nanos, show::time));
        let repeats = format!("{}%", (100 * cost.repeats).checked_div(cost.reads).unwrap_or(0));
        [cost.clock.clone()]
            .into_iter()
            .chain(times)
            .chain(steps)
            .chain([repeats, cost.backward_steps.to_string(), cost.path.name().into()])
            .collect()
    };
    vec![
        Block::table(&["Clock", ">Median", ">p99", ">All", ">Step", ">Getres", ">Same", ">Back", "Path"], costs.iter().map(row)),
        Block::Paragraph(
            "Median, p99 and All (every CPU reading at once) are ns per call, averaged within batches of about 2 µs. \
             Same and Back count reads that equalled the one before, or were lower."
                .into(),
        ),
    ]
}

fn host_in_full(host: &Host) -> Vec<Block> {
    let log = match &host.kernel_log {
        Some(lines) => Block::Verbatim(lines.clone()),
        None => Block::Paragraph(
            "Unavailable: it cannot be read by this user, or has no line about clocks.".into(),
        ),
    };
    vec![Block::Facts(host.facts()), frequencies(host), Block::Heading("Kernel log".into()), log]
}

impl Host {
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
            ("Sockets", Some(sockets).filter(|text| !text.is_empty())),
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

impl Content for Report {
    fn blocks(&self) -> Vec<Block> {
        self.blocks()
    }

    fn blocks_to_hand_over(&self, command: &str) -> Vec<Block> {
        self.blocks_with_context(command)
    }

    fn title(&self) -> String {
        self.page_title()
    }

    fn figures(&self) -> &[Figure] {
        &self.figures
    }

    fn json(&self) -> Option<String> {
        Some(self.to_json())
    }

    fn csv(&self) -> Option<String> {
        Some(self.to_csv())
    }

    fn metrics(&self, written_at: i64) -> Option<String> {
        Some(self.to_prometheus(written_at))
    }
}
