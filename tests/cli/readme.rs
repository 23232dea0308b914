//! The README's own commands.

use super::{Run, clockscope};

#[test]
fn every_command_in_its_table_runs() {
    let rows = include_str!("../../README.md").lines().filter_map(|line| line.split_once("| `clockscope "));
    // `cpi` has tests of its own, since not every machine can measure it.
    let commands =
        rows.map(|row| row.1.trim_end_matches("` |")).filter(|command| !command.starts_with("cpi"));
    let runs: Vec<_> = commands.map(|command| Run::of(&mut clockscope(command))).collect();
    assert!(runs.len() >= 5);
    assert!(runs.iter().all(|run| matches!(run.code, Some(0..=3)) && !run.out.is_empty()), "{runs:?}");
}
