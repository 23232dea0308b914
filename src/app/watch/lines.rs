//! The lines that a watch prints.

use serde::Serialize;

use super::news::NewsItem;
use super::report::EventRow;
use crate::app::base::id::Severity;
use crate::app::base::show;
use crate::app::base::terminal::Look;
use crate::app::base::words::FindingText;
use crate::app::run::settings::SourceKind;
use crate::app::run::snapshot::Snapshot;
use crate::counter::units::Nanos;

/// An event as a report has it, and what a line needs to stand alone.
#[derive(Debug, Serialize)]
pub struct NewsLine {
    #[serde(flatten)]
    event: EventRow,
    #[serde(skip)]
    at: Nanos,
    count: u64,
    source: SourceKind,
    origin: SourceKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
}

impl NewsLine {
    pub fn of(snapshot: &Snapshot, item: &NewsItem) -> Self {
        let mut event = EventRow::of(snapshot, &item.event);
        if item.count > 1 {
            event.what = format!("{} like this, none larger: {}", show::grouped(item.count), event.what);
        }
        Self::new(snapshot, event, item.event.at, item.count)
    }

    /// For a finding that no event has told of, and that was first seen `at` this time.
    pub fn of_finding(snapshot: &Snapshot, finding: &FindingText, at: Nanos) -> Self {
        Self::new(snapshot, EventRow::of_finding(snapshot, finding, at), at, 1)
    }

    fn new(snapshot: &Snapshot, event: EventRow, at: Nanos, count: u64) -> Self {
        Self {
            event,
            at,
            count,
            source: snapshot.provenance.source(),
            origin: snapshot.provenance.origin(),
            label: snapshot.provenance.label.clone(),
        }
    }

    pub fn at(&self) -> Nanos {
        self.at
    }

    pub fn severity(&self) -> Severity {
        self.event.severity.unwrap_or(Severity::Info)
    }

    pub fn what(&self) -> &str {
        &self.event.what
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a line has only string keys") + "\n"
    }

    /// Never wrapped, so that `grep` finds whole events.
    pub fn to_text(&self, look: Look) -> String {
        let EventRow { time, at_s, id, what, .. } = &self.event;
        let time = time.clone().unwrap_or_else(|| format!("+{at_s:.3}s"));
        let source = match (self.source, self.origin) {
            (SourceKind::Live, _) => String::new(),
            (source, origin) if origin == source || origin == SourceKind::Live => {
                format!(" [{}]", source.name())
            }
            (source, origin) => format!(" [{}, {}]", source.name(), origin.name()),
        };
        let severity = look.severity(self.severity());
        format!("{time}  {severity}  {}\n", look.clean(&format!("{id}: {what}{source}")))
    }
}
