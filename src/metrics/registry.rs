//! From names and labels to handles. Finding a metric takes no lock; adding one does.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHasher;

use super::buckets::Buckets;
use super::emitter::Emitter;
use super::handles::{Counter, Gauge, Histogram, Timer};
use super::message::{MetricId, REFUSED};
use super::queues::QueueSet;
use super::series::{Label, Series, has_value, identifier};
use super::settings::Settings;
use crate::clock::Clock;
use crate::counter::units::Nanos;
use crate::input::text;

/// These bound the memory that names, labels and descriptions from outside can take.
const MAX_NAME_BYTES: usize = 256;
const MAX_LABEL_BYTES: usize = 64 * 1024;
const MAX_LABELS: usize = 32;
const MAX_DESCRIPTION_CHARS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricKind {
    Counter,
    Gauge,
    Timer,
    Histogram,
}

/// What the processor needs to know of a metric.
#[derive(Clone, Debug)]
pub struct Definition {
    pub series: Series,
    pub kind: MetricKind,
    pub created_at: Nanos,
    pub emitter: Arc<Emitter>,
}

/// One emitter as each type of handle, so that a reference to any of them can be given out.
#[derive(Debug)]
pub struct Handles {
    pub counter: Counter,
    pub gauge: Gauge,
    pub timer: Timer,
    pub histogram: Histogram,
}

impl Handles {
    fn of(emitter: &Arc<Emitter>) -> Self {
        Self {
            counter: Counter(emitter.clone()),
            gauge: Gauge(emitter.clone()),
            timer: Timer(emitter.clone()),
            histogram: Histogram(emitter.clone()),
        }
    }
}

#[derive(Debug)]
struct Registered {
    name: Box<str>,
    /// As the caller spelled them.
    labels: Box<[(Box<str>, Box<str>)]>,
    kind: MetricKind,
    handles: Handles,
}

/// What only the holder of the lock needs.
#[derive(Debug, Default)]
struct Catalog {
    definitions: Vec<Definition>,
    keys: BTreeSet<String>,
    descriptions: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug)]
enum NameProblem {
    OtherKind(MetricKind),
    SameKey,
    OverLimit,
    BadName,
    BadLabels,
}

#[derive(Debug)]
pub struct Registry {
    /// Open addressing. Never over half full and never emptied, so a vacant slot ends a search.
    slots: Box<[OnceLock<Registered>]>,
    catalog: Mutex<Catalog>,
    settings: Settings,
    is_full: AtomicBool,
    clock: Clock,
    queue_set: Arc<QueueSet>,
    refused: Handles,
    pub refused_emitter: Arc<Emitter>,
    pub first_refusal: OnceLock<String>,
}

impl Registry {
    pub fn new(settings: &Settings, clock: Clock, queue_set: Arc<QueueSet>) -> Self {
        let refused_emitter =
            Arc::new(Emitter::new(clock.clone(), queue_set.clone(), REFUSED, Buckets::with_bounds([])));
        Self {
            slots: (0..(2 * settings.max_metrics).next_power_of_two()).map(|_| OnceLock::new()).collect(),
            catalog: Mutex::default(),
            settings: settings.clone(),
            is_full: false.into(),
            clock,
            queue_set,
            refused: Handles::of(&refused_emitter),
            refused_emitter,
            first_refusal: OnceLock::new(),
        }
    }

    /// Of these, use the handle for `kind`. Inlined, so that the compiler works out the hash of a literal name.
    #[inline(always)]
    pub fn handles<'a>(
        &self,
        kind: MetricKind,
        name: &str,
        labels: impl Iterator<Item = Label<'a>> + Clone,
    ) -> &Handles {
        let labels = labels.filter(has_value);
        match self.find(name, labels.clone()) {
            Ok(found) if found.kind == kind => &found.handles,
            _ => self.create_or_refuse(kind, name, labels),
        }
    }

    /// The metric, or the slot where it would go. The order of the labels does not matter.
    #[inline(always)]
    fn find<'a>(
        &self,
        name: &str,
        labels: impl Iterator<Item = Label<'a>> + Clone,
    ) -> Result<&Registered, &OnceLock<Registered>> {
        let (mut place, mut count) = (hash(&[name]), 0);
        for (name, value) in labels.clone() {
            place = place.wrapping_add(hash(&[name, value]));
            count += 1;
        }
        let is_given =
            |(name, value): &(Box<str>, Box<str>)| labels.clone().any(|label| label == (name, value));
        loop {
            let slot = &self.slots[place & (self.slots.len() - 1)];
            let Some(found) = slot.get() else { return Err(slot) };
            if *found.name == *name && found.labels.len() == count && found.labels.iter().all(is_given) {
                return Ok(found);
            }
            place = place.wrapping_add(1);
        }
    }

    #[cold]
    fn create_or_refuse<'a>(
        &self,
        kind: MetricKind,
        name: &str,
        labels: impl Iterator<Item = Label<'a>> + Clone,
    ) -> &Handles {
        // Read first: once it is set, `find` sees every metric, even one that another thread has just added.
        let is_full = self.is_full.load(Ordering::Acquire);
        let found = match self.find(name, labels.clone()) {
            Ok(found) => Ok(found),
            Err(_) if !is_valid_name(name) => Err(NameProblem::BadName),
            Err(_) if is_full => Err(NameProblem::OverLimit),
            Err(_) if !self.queue_set.process.is_current() => return &self.refused,
            Err(_) => self.create(kind, name, &labels.clone().collect::<Vec<_>>()),
        };
        let problem = match found {
            Ok(found) if found.kind == kind => return &found.handles,
            Ok(found) => NameProblem::OtherKind(found.kind),
            Err(problem) => problem,
        };
        if self.first_refusal.get().is_none() && self.queue_set.process.is_current() {
            let key = text::excerpt(&Series::new(name, labels).key());
            _ = self.first_refusal.set(format!("'{key}' {}", self.explain(problem)));
        }
        &self.refused
    }

    fn create(&self, kind: MetricKind, name: &str, labels: &[Label]) -> Result<&Registered, NameProblem> {
        if !are_valid_labels(labels) {
            return Err(NameProblem::BadLabels);
        }
        let mut catalog = self.catalog();
        let slot = match self.find(name, labels.iter().copied()) {
            Ok(found) => return Ok(found),
            Err(_) if catalog.definitions.len() == self.settings.max_metrics => {
                return Err(NameProblem::OverLimit);
            }
            Err(slot) => slot,
        };
        let series = Series::new(name, labels.iter().copied());
        if !catalog.keys.insert(series.key()) {
            return Err(NameProblem::SameKey);
        }
        let id = catalog.definitions.len() as MetricId;
        let emitter = Arc::new(Emitter::new(
            self.clock.clone(),
            self.queue_set.clone(),
            id,
            self.buckets_for(kind, name),
        ));
        let registered = slot.get_or_init(|| Registered {
            name: name.into(),
            labels: labels.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            kind,
            handles: Handles::of(&emitter),
        });
        catalog.definitions.push(Definition { series, kind, created_at: self.clock.now().0, emitter });
        self.is_full.store(catalog.definitions.len() == self.settings.max_metrics, Ordering::Release);
        Ok(registered)
    }

    fn buckets_for(&self, kind: MetricKind, name: &str) -> Buckets {
        match (kind, self.settings.buckets.get(name)) {
            (MetricKind::Counter | MetricKind::Gauge, _) => Buckets::with_bounds([]),
            (_, Some(bounds)) => Buckets::with_bounds(bounds.iter().copied()),
            _ => Buckets::usual(
                kind == MetricKind::Timer || name.ends_with("_seconds") || name.ends_with(".seconds"),
            ),
        }
    }

    fn explain(&self, problem: NameProblem) -> String {
        let valid = format!("1 to {MAX_NAME_BYTES} bytes without control characters");
        match problem {
            NameProblem::OtherKind(kind) => format!("is a {} already", format!("{kind:?}").to_lowercase()),
            NameProblem::SameKey => "is in use already, spelled another way".into(),
            NameProblem::OverLimit => format!("is over the limit of {} metrics", self.settings.max_metrics),
            NameProblem::BadName => format!("is not a name of {valid}"),
            NameProblem::BadLabels => format!(
                "needs at most {MAX_LABELS} labels, with names of {valid} and values of {} KiB in all; \
                 no name may be given twice, be 'le' or start with '__'",
                MAX_LABEL_BYTES / 1024
            ),
        }
    }

    pub fn describe(&self, name: &str, description: &str) {
        if is_valid_name(name) && self.queue_set.process.is_current() {
            let descriptions = &mut self.catalog().descriptions;
            if descriptions.len() < self.settings.max_metrics || descriptions.contains_key(name) {
                descriptions.insert(name.into(), text::shortened(description, MAX_DESCRIPTION_CHARS));
            }
        }
    }

    pub fn descriptions(&self) -> BTreeMap<String, String> {
        self.catalog().descriptions.clone()
    }

    /// The metrics from id `first` on.
    pub fn definitions_from(&self, first: usize) -> Vec<Definition> {
        self.catalog().definitions[first..].to_vec()
    }

    fn catalog(&self) -> MutexGuard<'_, Catalog> {
        self.catalog.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[inline(always)]
fn hash(texts: &[&str]) -> usize {
    let mut hasher = FxHasher::default();
    texts.iter().for_each(|text| hasher.write(text.as_bytes()));
    hasher.finish() as usize
}

fn is_valid_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control)
}

/// Prometheus keeps `le` for buckets, and `__` for itself.
fn are_valid_labels(labels: &[Label]) -> bool {
    let mut names = BTreeSet::new();
    labels.len() <= MAX_LABELS
        && labels.iter().map(|(_, value)| value.len()).sum::<usize>() <= MAX_LABEL_BYTES
        && labels.iter().all(|&(name, _)| {
            let exported = identifier(name);
            let is_reserved = exported == "le" || exported.starts_with("__");
            is_valid_name(name) && !is_reserved && names.insert(exported)
        })
}
