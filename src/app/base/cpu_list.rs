//! Lists of CPUs as people type them: `0-3,8`.

use std::str::FromStr;

use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::input::parse::ValueError;

/// Above any kernel's `NR_CPUS`. It keeps a mistyped range from filling memory.
const LARGEST_ID: CpuId = 65_535;

impl FromStr for CpuSet {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let refuse = |why: String| ValueError::new(text, why);
        let id = |part: &str| match part.trim().parse::<u64>() {
            Ok(id) if id <= LARGEST_ID.into() => Ok(id as usize),
            Ok(id) => Err(refuse(format!("names CPU {id}, but numbers end at {LARGEST_ID}"))),
            Err(_) => Err(refuse("is not a CPU list such as 0-3,8".into())),
        };
        let mut named = Vec::new();
        for part in text.split(',') {
            let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
            let (first, last) = (id(first)?, id(last)?);
            if first > last {
                return Err(refuse(format!("has a range that runs backwards; write {last}-{first}")));
            }
            named.resize(named.len().max(last + 1), false);
            named[first..=last].fill(true);
        }
        Ok((0..).zip(named).filter_map(|(cpu, named)| named.then_some(cpu)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_sorted_and_joined_into_ranges() {
        let cpus: CpuSet = "8, 0-2,3 ,2".parse().unwrap();
        assert_eq!(cpus.as_slice(), [0, 1, 2, 3, 8]);
        assert_eq!(cpus.phrase(), "CPUs 0-3,8");
    }

    #[test]
    fn a_long_list_is_cut_in_a_sentence() {
        let odd: CpuSet = (1..256).step_by(2).collect();
        assert_eq!(odd.phrase(), "CPUs 1,3,5,7,9,11,13,15,17,19,21,23 and more (128 in all)");
    }

    #[test]
    fn bad_lists_say_why() {
        for (text, cause) in
            [("3-1", "backwards"), ("", "CPU list"), ("a", "CPU list"), ("0-99999999", "end at")]
        {
            assert!(text.parse::<CpuSet>().unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
