//! What the kernel counts of the time that threads lose: context switches, steal, throttling and interrupts.

use std::collections::BTreeMap;
use std::fs::read_to_string;
use std::path::Path;

use crate::app::base::collect::InsertAll;
use crate::counter::cpu_set::CpuId;
use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MICROSECOND, Nanos, SECOND};
use crate::input::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContextSwitches {
    pub voluntary: i64,
    pub involuntary: i64,
}

/// Those of the calling thread so far.
pub fn context_switches() -> ContextSwitches {
    // SAFETY: `rusage` is plain numbers, for which zero is a value, and the call writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage);
        usage
    };
    ContextSwitches { voluntary: usage.ru_nvcsw, involuntary: usage.ru_nivcsw }
}

/// Totals since boot. What cannot be read is left out.
#[derive(Clone, Debug, Default)]
pub struct KernelCounts {
    pub steal: BTreeMap<CpuId, Nanos>,
    /// For the process's cgroup and those above it, summed over all CPUs.
    pub throttled: Option<Nanos>,
    pub interrupts: Vec<InterruptSource>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InterruptSource {
    pub name: String,
    pub per_cpu: BTreeMap<CpuId, u64>,
}

impl KernelCounts {
    pub fn read() -> Self {
        let file = |path| read_to_string(path).unwrap_or_default();
        let mut interrupts = interrupt_table(&file("/proc/interrupts"), "");
        interrupts.extend(interrupt_table(&file("/proc/softirqs"), " softirq"));
        Self {
            steal: steal_so_far(),
            throttled: throttled(&file("/proc/self/cgroup"), Path::new("/sys/fs/cgroup")),
            interrupts,
        }
    }
}

/// The unit of the CPU times in /proc.
fn accounting_tick() -> Nanos {
    // SAFETY: the call takes a plain number, and touches no memory.
    SECOND / unsafe { libc::sysconf(libc::_SC_CLK_TCK) }.max(1)
}

/// What the hypervisor has taken from each CPU since boot.
pub fn steal_so_far() -> BTreeMap<CpuId, Nanos> {
    steal(&read_to_string("/proc/stat").unwrap_or_default(), accounting_tick())
}

/// What the scheduler has counted of one thread so far.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "cpi"), expect(dead_code))]
pub struct ThreadCounts {
    pub on_cpu: Nanos,
    pub in_run_queue: Nanos,
    pub time_slices: u64,
}

/// `thread` is an id, or `thread-self`. `None` if it has ended, or the kernel does not keep count.
pub fn of_thread(thread: impl std::fmt::Display) -> Option<ThreadCounts> {
    let counts = read_to_string(format!("/proc/{thread}/schedstat")).ok()?;
    let mut counts = counts.split_whitespace().map(str::parse::<Nanos>);
    let mut next = || counts.next()?.ok();
    let (on_cpu, in_run_queue, time_slices) = (next()?, next()?, next()? as u64);
    (time_slices > 0).then_some(ThreadCounts { on_cpu, in_run_queue, time_slices })
}

/// The time by which the kernel fires timers and stamps records. The vDSO will do where the system call is refused.
pub fn kernel_time(clock: SystemClock) -> Nanos {
    match clocks::now_by_syscall(clock) {
        0 => clocks::now(clock),
        time => time,
    }
}

fn steal(stat: &str, tick: Nanos) -> BTreeMap<CpuId, Nanos> {
    /// After user, nice, system, idle, iowait, irq and softirq.
    const STEAL_COLUMN: usize = 7;
    let of_line = |line: &str| {
        let mut words = line.split_whitespace();
        let cpu = words.next()?.strip_prefix("cpu")?.parse().ok()?;
        Some((cpu, words.nth(STEAL_COLUMN)?.parse::<Nanos>().ok()?.saturating_mul(tick)))
    };
    stat.lines().filter_map(of_line).insert_all()
}

/// A quota on any group above the process's own throttles it too. A container sees only the top of its path.
fn throttled(memberships: &str, mount: &Path) -> Option<Nanos> {
    let group_of = |wanted: &str| {
        memberships.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            controllers
                .split(',')
                .any(|name| name == wanted)
                .then(|| Path::new(group.trim_start_matches('/')))
        })
    };
    let (root, group, key, unit) = match group_of("cpu") {
        Some(group) => (mount.join("cpu"), group, "throttled_time ", 1),
        None => (mount.to_owned(), group_of("")?, "throttled_usec ", MICROSECOND),
    };
    let of_group = |group: &Path| {
        let stat = read_to_string(root.join(group).join("cpu.stat")).ok()?;
        Some(
            stat.lines().find_map(|line| line.strip_prefix(key))?.parse::<Nanos>().ok()?.saturating_mul(unit),
        )
    };
    group.ancestors().filter_map(of_group).reduce(Nanos::saturating_add)
}

/// Reads a table with a column for each CPU. A numbered interrupt gets its device's name too.
fn interrupt_table(table: &str, suffix: &str) -> Vec<InterruptSource> {
    let mut lines = table.lines();
    let titles = lines.next().unwrap_or_default().split_whitespace();
    let cpus: Vec<CpuId> = titles.filter_map(|title| title.strip_prefix("CPU")?.parse().ok()).collect();
    let source = |line: &str| {
        let (label, rest) = line.trim_start().split_once(':')?;
        let mut words = rest.split_whitespace();
        let per_cpu =
            cpus.iter().map(|&cpu| Some((cpu, words.next()?.parse().ok()?))).collect::<Option<_>>()?;
        let description: Vec<_> = words.collect();
        let name = match description.last() {
            Some(device) if label.parse::<u32>().is_ok() => format!("IRQ {label} {device}"),
            Some(_) => description.join(" ").trim_end_matches(" interrupts").into(),
            None => format!("{label}{suffix}"),
        };
        Some(InterruptSource { name: text::excerpt(&name), per_cpu })
    };
    lines.filter_map(source).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_belong_to_the_cpus_that_are_named_and_rows_without_them_are_skipped() {
        let table =
            "   CPU0  CPU3\n 36: 1 2 PCI-MSIX 1-edge nvme0q1\nLOC: 5 6 Local timer interrupts\nERR: 0\n";
        let found: Vec<_> =
            interrupt_table(table, "").into_iter().map(|row| (row.name, row.per_cpu[&3])).collect();
        assert_eq!(found, [("IRQ 36 nvme0q1".into(), 2), ("Local timer".into(), 6)]);
        assert_eq!(interrupt_table(" CPU0\n NET_RX: 7\n", " softirq")[0].name, "NET_RX softirq");
        assert_eq!(steal("cpu  1 2 3 4 5 6 7 8 9\ncpu3 1 2 3 4 5 6 7 8 9\nintr 4", 10), [(3, 80)].into());
    }

    #[test]
    fn throttling_is_found_above_the_own_group_in_either_version_of_cgroups() {
        let mount = tempfile::tempdir().unwrap();
        for (group, stat) in
            [("a/b", "throttled_usec 0"), ("a", "throttled_usec 7"), ("cpu", "throttled_time 9")]
        {
            std::fs::create_dir_all(mount.path().join(group)).unwrap();
            std::fs::write(mount.path().join(group).join("cpu.stat"), format!("nr_periods 1\n{stat}\n"))
                .unwrap();
        }
        assert_eq!(throttled("0::/a/b\n", mount.path()), Some(7_000));
        assert_eq!(throttled("3:cpuset:/\n2:cpu,cpuacct:/docker/x\n0::/a\n", mount.path()), Some(9));
        assert_eq!(throttled("0::/\n", mount.path()), None);
    }
}
