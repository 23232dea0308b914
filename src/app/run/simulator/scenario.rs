//! Scenario files: a machine to simulate, and its faults.

use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::app::base::show;
use crate::app::host::daemon::TimeDaemon;
use crate::app::run::fault::Fault;
use crate::app::run::fault::modelled_clocksource;
use crate::app::run::planting;
use crate::app::true_time::model::WitnessModel;
use crate::app::true_time::observation::WitnessKind;
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::{CpuSet, MAX_CPUS};
use crate::counter::units::{MILLISECOND, Nanos, SECOND, YEAR};
use crate::input::parse::{self, ValueError};
use crate::input::text::{self, MIB};

pub const SIZE_LIMIT: u64 = MIB;
const MOST_FAULTS: usize = 1_000;
const MOST_WITNESSES: usize = 64;
const KEYS: &str = "title, cpus, hz, sockets, threads_per_core, cores_per_cache, siblings, step_ticks, clocksource, hypervisor, latency, cache_latency, socket_latency, path_asymmetry, duration, seed, daemon, witnesses, faults and [expect]";

macro_rules! built_in {
    ($($name:literal)+) => { [$(($name, include_str!(concat!("../../../../assets/scenarios/", $name, ".toml")))),+] };
}

/// Names and texts.
pub const BUILT_IN: [(&str, &str); 25] = built_in! {
    "below-the-floor" "boot-cpu-behind" "drifting-socket" "fast-monotonic" "frequency-scaling" "glitching-arm-counter"
    "healthy-server" "hpet" "kvm-clock" "late-chiplet" "late-demotion" "lost-timer" "migration" "miscalibrated" "slow-arm-counter" "slow-clocks" "socket-shift" "sparse-cpus"
    "stalling-guest" "starved" "stepped-counter" "stuck-counter" "suspend" "true-time" "wrong-time"
};

#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    pub title: String,
    pub cpus: CpuSet,
    pub hz: u64,
    /// Cores are dealt to them in equal consecutive blocks.
    pub sockets: usize,
    pub threads_per_core: usize,
    /// `None` if all the cores of a socket share their last-level cache.
    pub cores_per_cache: Option<usize>,
    pub siblings: Siblings,
    /// Its name, if the machine is a guest whatever its clocksource.
    pub hypervisor: Option<String>,
    pub step_ticks: u64,
    pub clocksource: Clocksource,
    /// The least time that a value takes between two cores that share a cache.
    pub latency: Nanos,
    /// The same between two caches of one socket. By default it is halfway to `socket_latency`.
    pub cache_latency: Option<Nanos>,
    pub socket_latency: Nanos,
    /// How much longer a value takes towards the lower-numbered CPU of a pair than from it.
    pub path_asymmetry: Nanos,
    pub duration: Nanos,
    pub seed: u64,
    pub daemon: Option<TimeDaemon>,
    pub witnesses: Vec<WitnessModel>,
    pub faults: Vec<Fault>,
}

/// How the hardware threads of a core are numbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Siblings {
    Adjacent,
    /// The first threads of all cores come first, and then the second ones.
    Split,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScenarioError {
    #[error("line {0}: {1}")]
    AtLine(usize, String),
    #[error("it has no `{0}`; a scenario needs title, cpus and hz")]
    Missing(&'static str),
    #[error("{0}")]
    Unreadable(String),
}

impl Scenario {
    /// A machine with no faults, and the defaults of the file format.
    pub fn healthy(title: &str, cpus: CpuSet, hz: u64) -> Self {
        let (title, clocksource) = (title.into(), Clocksource::Tsc);
        Self {
            title,
            cpus,
            hz,
            sockets: 1,
            threads_per_core: 1,
            cores_per_cache: None,
            siblings: Siblings::Adjacent,
            hypervisor: None,
            cache_latency: None,
            step_ticks: 1,
            clocksource,
            latency: 50,
            socket_latency: 130,
            path_asymmetry: 0,
            duration: 2 * SECOND,
            seed: 1,
            daemon: None,
            witnesses: Vec::new(),
            faults: Vec::new(),
        }
    }

    /// The one that was named, or else the chronyd that is a witness.
    pub fn time_daemon(&self) -> Option<TimeDaemon> {
        let has_chronyd = self.witnesses.iter().any(|witness| witness.kind == WitnessKind::Chrony);
        self.daemon.or(has_chronyd.then_some(TimeDaemon::Chronyd))
    }

    /// A built-in scenario by its name, or else a file.
    pub fn load(name: &str) -> Result<Self, ScenarioError> {
        match BUILT_IN.iter().find(|built_in| built_in.0.eq_ignore_ascii_case(&name.replace('_', "-"))) {
            Some((_, text)) => Self::parse(text),
            None => Self::parse(&text::read(Path::new(name), SIZE_LIMIT).map_err(|error| {
                let hint = if error.kind() == std::io::ErrorKind::NotFound {
                    "; `clockscope scenarios` lists the built-in ones"
                } else {
                    ""
                };
                ScenarioError::Unreadable(format!("{error}{hint}"))
            })?),
        }
    }

    pub fn parse(file: &str) -> Result<Self, ScenarioError> {
        // Web pages turn spaces into these, and no message could show the difference.
        let file = &file.replace('\u{a0}', " ");
        let line_index = |offset: usize| file.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let at = |offset: usize, why: String| {
            ScenarioError::AtLine(1 + line_index(offset), text::shortened(&why, 300))
        };
        let table = DeTable::parse(file).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = file.lines().nth(line_index(offset)).unwrap_or("");
            at(offset, format!("'{}' is not valid TOML: {}", text::excerpt(line), error.message()))
        })?;
        let mut scenario = Self::healthy("", CpuSet::default(), 0);
        let mut given = std::collections::BTreeMap::new();
        let mut fault_offsets = Vec::new();
        for (key, value) in table.get_ref() {
            let (name, offset) = (key.get_ref().to_lowercase().replace('-', "_"), key.span().start);
            if given.insert(name.clone(), offset).is_some() {
                return Err(at(offset, format!("`{name}` is given twice")));
            }
            match (name.as_str(), value.get_ref()) {
                ("expect", DeValue::Table(expected)) => {
                    // A key below the table's heading belongs to the table, where it would be silently lost.
                    let is_known =
                        |key: &str| ["verdict", "findings", "blamed"].contains(&key.to_lowercase().as_str());
                    if let Some(stray) = expected.keys().find(|key| !is_known(key.get_ref())) {
                        return Err(at(
                            stray.span().start,
                            format!(
                                "`{}` is no key of [expect]; move it above that heading",
                                stray.get_ref()
                            ),
                        ));
                    }
                }
                ("faults", DeValue::Array(items)) if items.len() > MOST_FAULTS => {
                    return Err(at(offset, format!("there are over {MOST_FAULTS} faults")));
                }
                ("faults", DeValue::Array(items)) => {
                    for item in items {
                        let fault = scalar(item, file).and_then(|text| text.parse());
                        scenario
                            .faults
                            .push(fault.map_err(|error| at(item.span().start, error.to_string()))?);
                        fault_offsets.push(item.span().start);
                    }
                }
                ("witnesses", DeValue::Array(items)) if items.len() > MOST_WITNESSES => {
                    return Err(at(offset, format!("there are over {MOST_WITNESSES} witnesses")));
                }
                ("witnesses", DeValue::Array(items)) => {
                    for item in items {
                        let witness = scalar(item, file).and_then(str::parse);
                        scenario
                            .witnesses
                            .push(witness.map_err(|error| at(item.span().start, error.to_string()))?);
                    }
                    tiny_sort::stable::sort_by_key(&mut scenario.witnesses, |witness| witness.kind);
                    // A machine has one RTC and one chronyd.
                    let is_single = |kind| matches!(kind, WitnessKind::Rtc | WitnessKind::Chrony);
                    scenario.witnesses.dedup_by(|a, b| a == b && is_single(a.kind));
                    let is_second =
                        |pair: &&[WitnessModel]| pair[0].kind == pair[1].kind && is_single(pair[0].kind);
                    if let Some(pair) = scenario.witnesses.windows(2).find(is_second) {
                        return Err(at(offset, format!("a machine has only one {}", pair[0].kind.name())));
                    }
                }
                ("witnesses", _) => {
                    return Err(at(offset, "witnesses must be a list, such as [\"rtc\", \"ntp\"]".into()));
                }
                ("faults", _) => {
                    return Err(at(offset, "faults must be a list, such as [\"1:offset=500ticks\"]".into()));
                }
                _ => scenario
                    .set(&name, || scalar(value, file))
                    .map_err(|error| at(offset, format!("{}: {error}", key.get_ref())))?,
            }
        }
        if let Some(missing) = ["title", "cpus", "hz"].into_iter().find(|key| !given.contains_key(*key)) {
            return Err(ScenarioError::Missing(missing));
        }
        if scenario.cpus.len() % scenario.sockets != 0 {
            return Err(at(
                given["sockets"],
                format!(
                    "{} CPUs cannot be dealt equally to {} sockets",
                    scenario.cpus.len(),
                    scenario.sockets
                ),
            ));
        }
        let threads_per_socket = scenario.cpus.len() / scenario.sockets;
        if threads_per_socket % scenario.threads_per_core != 0 {
            let why = format!(
                "a socket's {threads_per_socket} CPUs do not make whole cores of {} threads",
                scenario.threads_per_core
            );
            return Err(at(given["threads_per_core"], why));
        }
        let cores_per_socket = threads_per_socket / scenario.threads_per_core;
        if let Some(cores) = scenario.cores_per_cache.filter(|cores| cores_per_socket % cores != 0) {
            let why = format!("a socket's {cores_per_socket} cores do not make whole groups of {cores}");
            return Err(at(given["cores_per_cache"], why));
        }
        if scenario.step_ticks > scenario.hz / 20_000 && scenario.step_ticks > 1 {
            return Err(at(given["step_ticks"], "step_ticks must be at most 50us at this frequency".into()));
        }
        let check =
            |count: usize| planting::check(&scenario.faults[..count], &scenario.cpus, scenario.hz as f64);
        let counts: Vec<usize> = (1..=fault_offsets.len()).collect();
        let first_bad = counts.partition_point(|&count| check(count).is_ok());
        match fault_offsets.get(first_bad).zip(counts.get(first_bad).and_then(|&count| check(count).err())) {
            Some((&offset, error)) => Err(at(offset, error.to_string())),
            None => Ok(scenario),
        }
    }

    fn set<'a>(
        &mut self,
        key: &str,
        value: impl Fn() -> Result<&'a str, ValueError>,
    ) -> Result<(), ValueError> {
        let within = |parsed: u64, least: u64, most: u64, wording: &str| {
            if (least..=most).contains(&parsed) {
                Ok(parsed)
            } else {
                Err(ValueError::new(value()?, format!("must be from {wording}")))
            }
        };
        let time = |most: Nanos, wording| {
            Ok::<_, ValueError>(within(parse::duration(value()?)? as u64, 1, most as u64, wording)? as Nanos)
        };
        match key {
            "title" => self.title = text::shortened(value()?, 120),
            "cpus" => {
                self.cpus = value()?.parse()?;
                if self.cpus.len() > MAX_CPUS {
                    return Err(ValueError::new(
                        value()?,
                        format!(
                            "has more than the {} CPUs that one run takes on",
                            show::grouped(MAX_CPUS as u64)
                        ),
                    ));
                }
            }
            "hz" => self.hz = within(parse::hertz(value()?)?, 32_000, 20_000_000_000, "32kHz to 20GHz")?,
            "sockets" => {
                self.sockets = within(parse::count(value()?)?, 1, MAX_CPUS as u64, "1 to 4096")? as usize
            }
            "threads_per_core" => {
                self.threads_per_core = within(parse::count(value()?)?, 1, 8, "1 to 8")? as usize
            }
            "cores_per_cache" => {
                self.cores_per_cache =
                    Some(within(parse::count(value()?)?, 1, MAX_CPUS as u64, "1 to 4096")? as usize)
            }
            "siblings" => {
                self.siblings = match value()?.trim().to_lowercase().as_str() {
                    "adjacent" => Siblings::Adjacent,
                    "split" => Siblings::Split,
                    other => return Err(ValueError::new(other, "must be \"adjacent\" or \"split\"")),
                }
            }
            "hypervisor" => {
                self.hypervisor = Some(text::excerpt(value()?.trim())).filter(|name| !name.is_empty())
            }
            "cache_latency" => self.cache_latency = Some(time(MILLISECOND, "1ns to 1ms")?),
            "step_ticks" => self.step_ticks = within(parse::count(value()?)?, 1, 1_000_000, "1 to 1000000")?,
            "clocksource" => self.clocksource = modelled_clocksource(value()?)?,
            "latency" => self.latency = time(MILLISECOND, "1ns to 1ms")?,
            "socket_latency" => self.socket_latency = time(MILLISECOND, "1ns to 1ms")?,
            "path_asymmetry" => self.path_asymmetry = time(MILLISECOND, "1ns to 1ms")?,
            "duration" => self.duration = time(YEAR, "1ns to 1y")?,
            "daemon" => {
                let name = value()?;
                let known =
                    TimeDaemon::ALL.into_iter().find(|one| one.name().eq_ignore_ascii_case(name.trim()));
                let names = TimeDaemon::ALL.map(TimeDaemon::name).join(", ");
                self.daemon =
                    Some(known.ok_or_else(|| ValueError::new(name, format!("is none of {names}")))?);
            }
            "seed" => self.seed = parse::count(value()?)?,
            _ => return Err(ValueError::new(key, format!("is an unknown key; the keys are {KEYS}"))),
        }
        Ok(())
    }
}

/// A string's content, or a number as it was written, so that both go through the exact parsers.
fn scalar<'a>(value: &'a Spanned<DeValue>, file: &'a str) -> Result<&'a str, ValueError> {
    let written = file.get(value.span()).unwrap_or("");
    match value.get_ref() {
        DeValue::String(text) => Ok(text),
        DeValue::Integer(_) | DeValue::Float(_) => Ok(written),
        _ => Err(ValueError::new(written, "must be text in quotes, or a number")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "title = \"t\"\ncpus = \"0-3\"\nhz = \"2GHz\"\n";

    #[test]
    fn numbers_and_letter_case_are_free() {
        assert_eq!(
            Scenario::parse("Title = 't'\n\nCPUS = '0-3'\nHz = 2_000_000_000"),
            Scenario::parse(START)
        );
    }

    #[test]
    fn mistakes_get_their_line_and_cause() {
        for (rest, message) in [
            ("sokets = 2", "line 4: sokets: 'sokets' is an unknown key"),
            ("sockets = 3", "line 4: 4 CPUs cannot be dealt equally"),
            ("threads_per_core = 3", "line 4: a socket's 4 CPUs do not make whole cores"),
            (
                "threads_per_core = 2\ncores_per_cache = 3",
                "line 5: a socket's 2 cores do not make whole groups",
            ),
            ("siblings = 'apart'", "line 4: siblings: 'apart' must be"),
            ("\nlatency = 50", "line 5: latency: '50' has no unit"),
            ("clocksource = 'riscv_clocksource'", "line 4: clocksource: 'riscv_clocksource'"),
            ("step_ticks = 0", "line 4: step_ticks: '0' must be from 1"),
            ("faults = [\n\"1:stuck\",\n\"9:stuck\"]", "line 6: '9:stuck' names CPU 9"),
            ("faults = [\"1:stuk\"]", "line 4: '1:stuk' has an unknown kind"),
            ("faults = \"1:stuck\"", "line 4: faults must be a list"),
            ("duration = 2s", "line 4: 'duration = 2s' is not valid TOML"),
            ("daemon = 'chrony'", "line 4: daemon: 'chrony' is none of chronyd, ntpd"),
            ("witnesses = ['ntp jiter=1ms']", "line 4: 'jiter=1ms' is no setting of a witness"),
            ("witnesses = ['rtc', 'rtc rate=1%']", "line 4: a machine has only one rtc"),
            ("[expect]\nfaults = []", "line 5: `faults` is no key of [expect]"),
        ] {
            let error = Scenario::parse(&format!("{START}{rest}")).unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        }
        assert_eq!(Scenario::parse("title = 't'"), Err(ScenarioError::Missing("cpus")));
        assert!(Scenario::parse(&START.replace("0-3", "0-4096")).unwrap_err().to_string().contains("4,096"));
    }
}
