use std::collections::BTreeMap;

use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos, SECOND};

/// How [`Metrics`](crate::metrics::Metrics) computes, publishes and bounds its memory.
///
/// Make them with [`builder`](Self::builder), or from JSON. These are all the keys, with their defaults. Any may be left out, and the top key may be `handystats`.
/// Other top keys are ignored, so the settings can share a file with your own.
///
/// ```
/// use clockscope::metrics::Settings;
///
/// let settings = Settings::from_json(r#"{"clockscope": {
///     "incremental-statistics": {"moving-average-alpha": 0.125, "moving-interval": 1000},
///     "timer": {"idle-timeout": 10000},
///     "metrics-dump": {"interval": 500},
///     "json-dump": {"interval": 500},
///     "message-queue": {"sleep-on-empty": [1, 5, 10, 50, 100, 500, 1000, 5000, 10000], "capacity": 32768},
///     "limits": {"metrics": 1024, "threads": 1024, "timer-instances": 65536},
///     "prometheus": {"buckets": {}}
/// }}"#)?;
/// assert_eq!(settings, Settings::default());
/// # Ok::<(), clockscope::metrics::SettingsError>(())
/// ```
///
/// Times are milliseconds, and microseconds in `sleep-on-empty`, or text with a unit such as `"2.5 s"`.
/// A dump interval of 0 turns that dump off. `capacity` is in events for each thread.
///
/// Files in the later form of Handystats, which have no top key, are read too: see [`ignored_keys`](Self::ignored_keys).
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub(in crate::metrics) alpha: f64,
    pub(in crate::metrics) moving_interval: Nanos,
    pub(in crate::metrics) idle_timeout: Nanos,
    pub(in crate::metrics) map_dump_interval: Nanos,
    pub(in crate::metrics) json_dump_interval: Nanos,
    /// Never empty.
    pub(in crate::metrics) sleeps: Vec<Nanos>,
    pub(in crate::metrics) queue_capacity: usize,
    pub(in crate::metrics) max_metrics: usize,
    pub(in crate::metrics) max_threads: usize,
    pub(in crate::metrics) max_timer_instances: usize,
    /// The rising bounds of the buckets of each metric name that has its own.
    pub(in crate::metrics) buckets: BTreeMap<String, Vec<f64>>,
    pub(super) ignored: IgnoredKeys,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            alpha: 0.125,
            moving_interval: SECOND,
            idle_timeout: 10 * SECOND,
            map_dump_interval: 500 * MILLISECOND,
            json_dump_interval: 500 * MILLISECOND,
            sleeps: [1, 5, 10, 50, 100, 500, 1000, 5000, 10_000].map(|sleep| sleep * MICROSECOND).into(),
            queue_capacity: 32_768,
            max_metrics: 1024,
            max_threads: 1024,
            max_timer_instances: 65_536,
            buckets: BTreeMap::new(),
            ignored: IgnoredKeys::default(),
        }
    }
}

impl Settings {
    /// The keys that were accepted for the sake of Handystats files, but have no effect here.
    ///
    /// ```
    /// let json = r#"{"dump-interval": 250, "defaults": {"moving-interval": 5000, "histogram-bins": 30}}"#;
    /// let settings = clockscope::metrics::Settings::from_json(json)?;
    /// assert_eq!(settings.ignored_keys(), ["defaults.histogram-bins"]);
    /// # Ok::<(), clockscope::metrics::SettingsError>(())
    /// ```
    pub fn ignored_keys(&self) -> &[String] {
        &self.ignored.0
    }
}

/// Settings that differ only in these behave alike, and so are equal.
#[derive(Clone, Debug, Default)]
pub(super) struct IgnoredKeys(pub Vec<String>);

impl PartialEq for IgnoredKeys {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
