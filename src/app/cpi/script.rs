//! Reads the text that `perf script` prints.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::event::{Event, Precision, Trigger};
use super::layout::{Layout, SpaceId, VirtualAddress};
use super::sample_line::{SampleLine, hex, pid};
use super::samples::{Hits, StackWeight, Stacks};
use crate::app::base::sys::maps::Mapping;
use crate::input::text;

/// The command whose output has everything that can be used.
pub const ADVISED_COMMAND: &str = "perf script --header --show-mmap-events -F pid,period,event,ip,brstack";
/// No AMD processor keeps more branches, and none times them.
const DEEPEST_AMD_STACK: usize = 16;
/// The `precise_ip` from which a sample's address is that of the instruction itself.
const EXACT_PRECISE_IP: u8 = 2;

/// The samples of one trigger.
#[derive(Debug, Default)]
pub struct TriggerSamples {
    pub hits: Hits,
    /// Weighted by what the trigger and the period say, where they say anything.
    pub stacks: Stacks,
    /// Whether any sample came without its period, so that amounts have no scale.
    pub lacks_periods: bool,
    /// Whether any sample may name the instruction after the one that caused it.
    pub has_skid: bool,
    /// Whether that rests on a guess, for an event with the modifier `P`.
    pub is_skid_assumed: bool,
}

impl TriggerSamples {
    fn merge(&mut self, other: Self) {
        self.hits.merge(other.hits);
        self.stacks.merge(other.stacks);
        self.lacks_periods |= other.lacks_periods;
        self.has_skid |= other.has_skid;
        self.is_skid_assumed |= other.is_skid_assumed;
    }
}

type Series = BTreeMap<Trigger, TriggerSamples>;

/// What samples on raw event 0xc4 were taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawC4 {
    /// Taken branches: the header names AMD.
    Amd,
    /// Taken branches: nothing names the maker, and the stacks are like AMD's.
    AssumedAmd,
    /// All branches, taken or not, which give no scale.
    OtherMaker,
}

#[derive(Debug)]
pub struct SkippedLine {
    /// Counted from 1.
    pub number: usize,
    pub excerpt: String,
}

#[derive(Debug, Default)]
pub struct Script {
    pub series: Series,
    /// Every stack, each run counted once.
    pub stacks: Stacks,
    pub layout: Layout,
    /// `None` unless the text reports losses, which it does only with `--show-lost-events`.
    pub lost: Option<u64>,
    pub skipped_lines: u64,
    pub first_skipped: Option<SkippedLine>,
    /// Stacks that were printed as symbols only, and so cannot be used.
    pub symbolic_stacks: u64,
    /// `None` if the event was not sampled.
    pub raw_c4: Option<RawC4>,
    /// PMUs of a hybrid processor that sampled time without counts, or counts without time.
    pub unused_pmus: Vec<String>,
    spaces: BTreeMap<u64, SpaceId>,
    /// The samples while they are being read, by [`Event::pmu`].
    by_pmu: BTreeMap<String, Series>,
    /// By name.
    events: BTreeMap<String, Event>,
    /// `None` without a header.
    is_amd: Option<bool>,
    deepest_stack: usize,
}

/// Reads samples, with or without branch stacks, and any mappings and losses among them.
pub fn parse_script(lines: impl Iterator<Item = impl AsRef<str>>) -> Result<Script, String> {
    let mut script = Script::default();
    for (index, line) in lines.enumerate() {
        let line = line.as_ref();
        if index == 0 && line.starts_with("PERFILE2") {
            return Err(format!("it is perf's binary file; turn it into text with `{ADVISED_COMMAND}`"));
        }
        let trimmed = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if let Some(comment) = trimmed.strip_prefix('#') {
            script.read_header(comment);
        } else if !trimmed.is_empty() && script.read_line(line.trim_start_matches('\u{feff}')).is_none() {
            script.skipped_lines += 1;
            script
                .first_skipped
                .get_or_insert_with(|| SkippedLine { number: index + 1, excerpt: text::excerpt(trimmed) });
        }
    }
    script.settle_raw_c4();
    script.merge_pmus();
    match &script.first_skipped {
        _ if !script.series.is_empty() => Ok(script),
        _ if script.symbolic_stacks > 0 => Err(format!(
            "its branch stacks hold symbols, not addresses; print `brstack` in place of `brstacksym`, \
             as `{ADVISED_COMMAND}` does"
        )),
        None => Err("it holds no samples".to_owned()),
        Some(SkippedLine { number, excerpt }) => Err(format!(
            "no line is a sample (line {number} is \"{excerpt}\"). A sample needs a branch stack, or an event and an \
             address, on one line: print them with `{ADVISED_COMMAND}`, adding -G if call graphs were recorded"
        )),
    }
}

impl Script {
    /// Every process falls back on the first space, which holds all mappings: a fork has none of its own.
    fn space(&mut self, pid: Option<u64>) -> SpaceId {
        pid.map_or(Layout::FIRST, |pid| {
            *self.spaces.entry(pid).or_insert_with(|| self.layout.new_space(Some(Layout::FIRST)))
        })
    }

    /// Of what `--header` prints, the processor's maker and each event's real precision matter.
    fn read_header(&mut self, comment: &str) -> Option<()> {
        let (key, value) = comment.split_once(':')?;
        match key.trim() {
            "cpuid" => self.is_amd = Some(value.contains("AuthenticAMD") || value.contains("HygonGenuine")),
            "event" => {
                let field = |name| value.split(", ").find_map(|field| field.trim().strip_prefix(name));
                let name = field("name = ")?;
                // perf leaves out a field that is zero.
                let is_exact =
                    field("precise_ip = ").and_then(|level| level.parse().ok()) >= Some(EXACT_PRECISE_IP);
                let precision = if is_exact { Precision::Exact } else { Precision::Interrupt };
                self.events.insert(name.to_owned(), Event { precision, ..Event::parse(name) });
            }
            _ => {}
        }
        Some(())
    }

    fn read_line(&mut self, line: &str) -> Option<()> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let is_record =
            |word: &&str| word.get(..12).is_some_and(|start| start.eq_ignore_ascii_case("PERF_RECORD_"));
        if let Some(at) = words.iter().position(is_record) {
            return match &*words[at][12..].to_uppercase() {
                "MMAP" | "MMAP2" => self.read_mapping(&words[at + 1..]),
                "LOST" => {
                    self.lost = Some(self.lost.unwrap_or(0).saturating_add(words.last()?.parse().ok()?));
                    Some(())
                }
                _ => Some(()),
            };
        }
        let sample = SampleLine::parse(line, &words)?;
        self.symbolic_stacks += u64::from(sample.has_symbolic_stack);
        if sample.stack.is_empty() && sample.address.is_none() {
            // A sample whose stack is empty leaves only its address.
            return (words.len() == 1 && !self.by_pmu.is_empty() && hex(words[0]).is_some()).then_some(());
        }
        self.add(&sample);
        Some(())
    }

    fn add(&mut self, sample: &SampleLine) {
        let space = self.space(sample.pid);
        let name = sample.event.unwrap_or_default();
        let event = self.events.entry(name.to_owned()).or_insert_with(|| Event::parse(name));
        let series = self.by_pmu.entry(event.pmu.clone()).or_default().entry(event.trigger).or_default();
        let period = sample.period.unwrap_or(1) as f64;
        series.lacks_periods |= sample.period.is_none();
        // A timer is an interrupt, whatever was asked of it.
        series.has_skid |= event.precision != Precision::Exact || event.trigger == Trigger::Timer;
        series.is_skid_assumed |= event.precision == Precision::Unknown;
        if let Some(address) = sample.address {
            let at = VirtualAddress { space, address };
            series.hits.add(at, period);
            if let Entry::Vacant(unnamed) = self.layout.names.entry(at)
                && let Some(name) = sample.recorded_name()
            {
                unnamed.insert(name);
            }
        }
        if !sample.stack.is_empty() {
            self.deepest_stack = self.deepest_stack.max(sample.stack.len());
            self.stacks.add(space, &sample.stack, StackWeight::Once);
            let weight = match event.trigger {
                Trigger::TakenBranches | Trigger::RawC4 => StackWeight::TakenBranches(period),
                Trigger::Cycles => StackWeight::Cycles(period),
                Trigger::Instructions | Trigger::Timer | Trigger::Other => return,
            };
            series.stacks.add(space, &sample.stack, weight);
        }
    }

    /// Counts the samples on raw event 0xc4 as taken branches, unless the processor is known not to be AMD's.
    fn settle_raw_c4(&mut self) {
        let meaning = match self.is_amd {
            Some(true) => RawC4::Amd,
            None if self.deepest_stack <= DEEPEST_AMD_STACK && !self.stacks.is_timed() => RawC4::AssumedAmd,
            _ => RawC4::OtherMaker,
        };
        for series in self.by_pmu.values_mut() {
            if let Some(samples) = series.remove(&Trigger::RawC4) {
                self.raw_c4 = Some(meaning);
                let trigger =
                    if meaning == RawC4::OtherMaker { Trigger::Other } else { Trigger::TakenBranches };
                series.entry(trigger).or_default().merge(samples);
            }
        }
    }

    /// Takes all kinds of core together. CPI is a ratio, so a kind that has only one side of it is left out.
    fn merge_pmus(&mut self) {
        let by_pmu = std::mem::take(&mut self.by_pmu);
        let has_both =
            |series: &Series, counts| series.contains_key(&Trigger::Cycles) && series.contains_key(&counts);
        let counts = [Trigger::TakenBranches, Trigger::Instructions]
            .into_iter()
            .find(|&counts| by_pmu.values().any(|series| has_both(series, counts)));
        for (pmu, mut series) in by_pmu {
            if let Some(counts) = counts.filter(|&counts| !has_both(&series, counts))
                && [Trigger::Cycles, counts].map(|side| series.remove(&side)).iter().any(Option::is_some)
            {
                self.unused_pmus.push(if pmu.is_empty() {
                    "cpu_core".to_owned()
                } else {
                    text::excerpt(&pmu)
                });
            }
            for (trigger, samples) in series {
                self.series.entry(trigger).or_default().merge(samples);
            }
        }
    }

    /// `PID/TID: [START(LENGTH) @ OFFSET ...]: ACCESS PATH`
    fn read_mapping(&mut self, words: &[&str]) -> Option<()> {
        let (start, length) = words.get(1)?.strip_prefix('[')?.strip_suffix(')')?.split_once('(')?;
        let file_offset = hex(words.get(3)?.trim_end_matches([']', ':']))?;
        let (access, path) =
            words[words.iter().position(|word| word.ends_with("]:"))? + 1..].split_first()?;
        if access.contains(['x', 'X']) {
            let mapping =
                Mapping { start: hex(start)?, length: hex(length)?, file_offset, path: path.join(" ") };
            let space = self.space(pid(words[0]));
            self.layout.map(space, &mapping);
            self.layout.map(Layout::FIRST, &mapping);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::cpi::layout::RecordedName;

    fn parse_script(text: &str) -> Result<Script, String> {
        super::parse_script(text.lines())
    }

    const STACK: &str = "0x1018/0x1010/P/-/-/4/  0x1018/0x1010/M/-/-/6/  0x1008/0x1010/P/-/-/1/";

    fn runs(text: &str) -> Vec<(String, String, u64, Option<f64>)> {
        let runs = parse_script(text).unwrap().stacks.most_frequent();
        runs.into_iter().map(|run| (run.start, run.end, run.times_seen, run.mean_cycles)).collect()
    }

    #[test]
    fn every_choice_of_fields_and_spelling_gives_the_same_runs() {
        let with_files = STACK.replace("8/", "8(/opt/my app (deleted))/").replace("0/", "0(/opt/app)/");
        for text in [
            format!("  1014 {STACK}"),
            STACK.to_owned(),
            format!("1014 {STACK}").to_uppercase(),
            format!("My recording\n\n# captured on: today\n1014 {STACK}\n\n1014\n"),
            format!("1014 {}", STACK.replace("/  ", "/COND/NON_SPEC_CORRECT_PATH\t")),
            format!(
                "Web Content 2 71/72 [003] 9.25: 5003 cycles:u: 1014 f(int, char)+0x4 (/opt/app) {with_files}"
            ),
        ] {
            assert_eq!(runs(&text), [("0x1010".into(), "0x1018".into(), 2, Some(5.0))], "{text}");
        }
        assert_eq!(runs("1014 0x1018/0x1010/P/-/- 0x1008/0x1010/P/-/-")[0].3, None);
    }

    #[test]
    fn events_periods_names_mappings_and_losses_are_read() {
        let script = parse_script(
            "app 7 1.0: PERF_RECORD_MMAP2 7/7: [0x5000(0x1000) @ 0x2000 fe:00 12 0]: r-xp /opt/my app\n\
             app 8 1.0: PERF_RECORD_MMAP 8/8: [0x5000(0x1000) @ 0]: x /opt/other\n\
             app 7 1.1: PERF_RECORD_LOST lost 12\n\
             tmux: server 7 [001] 1.2: 300 cpu_core/cycles/upp: 5010 f(int, char)+0x4 (/opt/my app)\n\
             7 200 cycles:pp: 5010\n\
             7 50 instructions:u: 5014\n\
             7 9 stalled-cycles-frontend: 5014\n",
        )
        .unwrap();
        let cycles = &script.series[&Trigger::Cycles];
        assert_eq!((cycles.hits.samples, cycles.hits.amount, cycles.has_skid), (2, 500.0, false));
        assert_eq!(script.series[&Trigger::Instructions].hits.amount, 50.0);
        assert_eq!((script.lost, script.skipped_lines), (Some(12), 0));
        let at = *cycles.hits.at.keys().next().unwrap();
        let place = script.layout.place(at);
        assert_eq!((script.layout.modules[place.module].name(), place.address), ("my app", 0x2010));
        assert_eq!(
            script.layout.names[&at],
            RecordedName { module: "/opt/my app".into(), function: "f(int, char)".into() }
        );
    }

    #[test]
    fn what_cannot_be_read_is_named() {
        let error = |text| parse_script(text).unwrap_err();
        assert!(error("PERFILE2h\0\0").contains("binary file"));
        assert!(error("\n# nothing\n").contains("no samples"));
        assert!(error("app 7 1.2: 300 cycles:\n\t5010 main (/opt/app)\n").contains("-G"));
        assert!(error("5010 main+0x4/main+0x0/P/-/-/1/").contains("`brstack` in place of `brstacksym`"));
        let cut = parse_script(&format!("1014 {STACK}\n1014 0x1018/0x10")).unwrap();
        assert_eq!((cut.stacks.samples, cut.skipped_lines, cut.first_skipped.unwrap().number), (1, 1, 2));
    }
}
