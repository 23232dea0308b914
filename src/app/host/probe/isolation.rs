//! The CPUs that their owner has set aside for work that must not be disturbed.

use crate::counter::cpu_set::CpuSet;

/// `cpu_list` reads one of the kernel's lists. `isolated` holds only `isolcpus=`, and `nohz_full=` has its own.
pub fn isolated_cpus(cpu_list: impl Fn(&str) -> Option<CpuSet>) -> CpuSet {
    let lists = ["isolated", "nohz_full"].map(|name| cpu_list(name).unwrap_or_default());
    lists.iter().flat_map(CpuSet::iter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpus_without_a_tick_count_as_isolated() {
        let found = |isolated: &str, nohz_full: &str| {
            isolated_cpus(|name| if name == "isolated" { isolated } else { nohz_full }.parse().ok())
                .to_string()
        };
        assert_eq!(found("", "4-7"), "4-7");
        assert_eq!(found("2,5", "4-7"), "2,4-7");
        // What some kernels print when the parameter was not given.
        assert_eq!(found("2", "(null)"), "2");
    }
}
