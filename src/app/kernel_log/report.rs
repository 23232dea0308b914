//! The report on a saved log, and its own section of that.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::Leap;
use super::evidence::paste::{Entry, Paste, Statement};
use super::findings::paste::{JudgedHost, judge, weight};
use super::findings::timeline::Timeline;
use super::wording::paste as wording;
use super::wording::phrases::times;
use crate::app::base::document::Block;
use crate::app::base::id::{FindingId, Severity, Verdict};
use crate::app::base::show;
use crate::app::base::words::FindingText;

/// Of several hosts, so many of the gravest have their findings given in full, and their timelines in text.
const MOST_HOSTS_IN_FULL: usize = 8;
const LONGEST_TIMELINE: usize = 40;
/// For each of the other hosts.
const SHORT_TIMELINE: usize = 3;
/// Text lists no more hosts; JSON has them all.
const MOST_HOSTS_LISTED: usize = 40;

/// What a saved log held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PasteSection {
    pub lines: u64,
    /// Those that were understood. The rest are not about time, or are counted in `lines_not_understood`.
    pub lines_used: u64,
    pub lines_not_understood: u64,
    /// The first few different ones.
    pub not_understood: Vec<LineNotUnderstood>,
    /// In the order of the file.
    pub hosts: Vec<PastedHost>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LineNotUnderstood {
    /// Counted from 1.
    pub line: u64,
    /// Without names, addresses, paths and ids.
    pub text: String,
    /// How many lines differ from it in their numbers at most.
    pub times: u64,
}

/// A host is known by its number and its first line, never by its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PastedHost {
    pub number: usize,
    /// The first of its lines about time.
    pub first_line: u64,
    pub verdict: Verdict,
    pub summary: String,
    /// Gravest first.
    pub findings: Vec<FindingId>,
    /// Oldest first. The output of commands comes last.
    pub timeline: Vec<TimelineEntry>,
    /// How many lines of less weight had no room in it.
    pub left_out_of_timeline: u64,
}

/// A key is absent where the line does not give it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TimelineEntry {
    pub line: u64,
    /// By the host's own wall clock, in the log's zone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uptime_s: Option<f64>,
    pub who: String,
    /// Such as `step`, `step-seen`, `offset` or `rate`.
    pub event: String,
    pub what: String,
    /// Negative is back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step_ns: Option<f64>,
    /// How far wall time was ahead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset_ns: Option<f64>,
    /// How much too fast the clock runs before the daemon's correction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate_ppm: Option<f64>,
    /// How many lines of its kind it stands for. None of the others is larger.
    pub times: u64,
}

/// All that a report says of a paste.
pub struct PasteReport<'a> {
    pub verdict: Verdict,
    pub summary: String,
    pub findings: Vec<FindingText>,
    pub section: PasteSection,
    /// The first of those with the gravest verdict.
    pub gravest: JudgedHost<'a>,
}

impl<'a> PasteReport<'a> {
    pub fn of(paste: &'a Paste) -> Self {
        let mut judged = judge(paste);
        tiny_sort::stable::sort_by_key(&mut judged, |host| Reverse(weight(host.verdict())));
        let (verdict, is_one_of_many) = (judged[0].verdict(), judged.len() > 1);
        let (mut findings, mut hosts) = (Vec::new(), Vec::new());
        for (place, host) in judged.iter().enumerate() {
            let is_in_full = place < MOST_HOSTS_IN_FULL;
            let texts: Vec<_> = host.findings.iter().map(|finding| wording::text(host, finding)).collect();
            let timeline = Timeline::of(host.log, if is_in_full { LONGEST_TIMELINE } else { SHORT_TIMELINE });
            hosts.push(PastedHost {
                number: host.number,
                first_line: host.log.first_line,
                verdict: host.verdict(),
                summary: wording::headline(host, &texts),
                findings: texts.iter().map(|text| text.id).collect(),
                timeline: timeline.entries.into_iter().map(TimelineEntry::of).collect(),
                left_out_of_timeline: timeline.left_out,
            });
            let counts =
                |text: &FindingText| text.severity == Severity::Info || text.severity.verdict() == verdict;
            for mut text in texts.into_iter().filter(|text| is_in_full && counts(text)) {
                if is_one_of_many {
                    text.summary = format!("Host {}: {}", host.number, text.summary);
                    text.figures.insert("host".into(), host.number as f64);
                }
                findings.push(text);
            }
        }
        tiny_sort::stable::sort_by_key(&mut findings, |text| Reverse(text.severity));
        let summary = if is_one_of_many { headline_of_many(&hosts) } else { hosts[0].summary.clone() };
        tiny_sort::stable::sort_by_key(&mut hosts, |host| host.number);
        let shown = paste.unknown.iter().map(|line| LineNotUnderstood {
            line: line.line,
            text: line.text.clone(),
            times: line.times,
        });
        let section = PasteSection {
            lines: paste.lines,
            lines_used: paste.lines_used,
            lines_not_understood: paste.lines_not_understood,
            not_understood: shown.collect(),
            hosts,
        };
        Self { verdict, summary, findings, section, gravest: judged.swap_remove(0) }
    }
}

/// `hosts` has the gravest first.
fn headline_of_many(hosts: &[PastedHost]) -> String {
    let PastedHost { number, first_line, verdict, summary, .. } = &hosts[0];
    let (all, alike) = (hosts.len(), hosts.iter().filter(|host| host.verdict == *verdict).count());
    let outcome = match (verdict, alike) {
        (Verdict::Pass, _) => return format!("The log holds {all} hosts, and none shows trouble."),
        (Verdict::Inconclusive, _) => "cannot be judged",
        (_, 1) => "has trouble",
        _ => "have trouble",
    };
    format!(
        "{alike} of {all} hosts {outcome}. Host {number}, from line {}: {summary}",
        show::grouped(*first_line)
    )
}

impl TimelineEntry {
    fn of(entry: &Entry) -> Self {
        let (event, what) = wording::event(entry);
        let (mut step_ns, mut offset_ns, mut rate_ppm) = (None, None, None);
        match entry.statement {
            Statement::Stepped(step) | Statement::SawStep(step) => step_ns = step.nanos(),
            Statement::WentBack { nanos } => step_ns = Some(-nanos),
            Statement::LeapSecond(Leap::Inserted) => step_ns = Some(-1e9),
            Statement::LeapSecond(Leap::Deleted) => step_ns = Some(1e9),
            Statement::Offset { nanos, .. } | Statement::Spike { nanos } | Statement::Refused { nanos } => {
                offset_ns = Some(nanos)
            }
            Statement::Rate { ppm } => rate_ppm = Some(ppm),
            _ => {}
        }
        Self {
            line: entry.line,
            date: entry.prefix.stamp.date.map(|date| date.to_string()),
            uptime_s: entry.prefix.stamp.uptime_s,
            who: entry.writer.name().into(),
            event: event.into(),
            what,
            step_ns: step_ns.map(f64::round),
            offset_ns: offset_ns.map(f64::round),
            rate_ppm,
            times: entry.times,
        }
    }

    fn fact(&self) -> (String, String) {
        let when = self.date.clone().or_else(|| self.uptime_s.map(|seconds| format!("[{seconds:.3}]")));
        let more = if self.times > 1 {
            format!(", and {} more of the kind", show::grouped(self.times - 1))
        } else {
            String::new()
        };
        let (what, line) =
            (format!("{} {}{more}", self.who, self.what), format!("line {}", show::grouped(self.line)));
        match when {
            Some(when) => (when, format!("{what} ({line})")),
            None => (line, what),
        }
    }
}

impl PasteSection {
    /// The host whose facts and kernel lines the report gives, if there are several.
    pub fn gravest_of_many(&self) -> Option<usize> {
        (self.hosts.len() > 1).then(|| self.gravest_first()[0].number)
    }

    fn gravest_first(&self) -> Vec<&PastedHost> {
        let mut hosts: Vec<_> = self.hosts.iter().collect();
        tiny_sort::stable::sort_by_key(&mut hosts, |host| Reverse(weight(host.verdict)));
        hosts
    }

    pub fn blocks(&self) -> Vec<Block> {
        let (mut blocks, hosts) = (Vec::new(), self.gravest_first());
        if hosts.len() > 1 {
            let fact = |host: &&PastedHost| {
                let name = format!("Host {}, from line {}", host.number, show::grouped(host.first_line));
                (name, format!("{}: {}", host.verdict.name(), host.summary))
            };
            blocks.extend([
                Block::Heading("Hosts".into()),
                Block::Facts(hosts.iter().take(MOST_HOSTS_LISTED).map(fact).collect()),
            ]);
            if let rest @ 1.. = hosts.len().saturating_sub(MOST_HOSTS_LISTED) {
                blocks
                    .push(Block::Paragraph(format!("And {rest} more, none worse; --json lists every host.")));
            }
        }
        for host in hosts.iter().take(MOST_HOSTS_IN_FULL).filter(|host| !host.timeline.is_empty()) {
            let title =
                if hosts.len() > 1 { format!("Timeline of host {}", host.number) } else { "Timeline".into() };
            blocks.extend([
                Block::Heading(title),
                Block::Facts(host.timeline.iter().map(TimelineEntry::fact).collect()),
            ]);
            if host.left_out_of_timeline > 0 {
                let lines = show::counted(host.left_out_of_timeline, "more line");
                blocks.push(Block::Paragraph(format!("And {lines}, of less weight.")));
            }
        }
        if !self.not_understood.is_empty() {
            let fact = |line: &LineNotUnderstood| {
                let repeats =
                    if line.times > 1 { format!(" ({})", times(line.times)) } else { String::new() };
                (format!("line {}", show::grouped(line.line)), format!("{}{repeats}", line.text))
            };
            blocks.extend([
                Block::Heading("Not understood".into()),
                Block::Facts(self.not_understood.iter().map(fact).collect()),
            ]);
        }
        let unknown = match self.lines_not_understood {
            0 => String::new(),
            count => format!(" About time and not understood: {}.", show::grouped(count)),
        };
        blocks.push(Block::Paragraph(format!(
            "Used {} of {}.{unknown}",
            show::grouped(self.lines_used),
            show::counted(self.lines, "line")
        )));
        blocks
    }
}
