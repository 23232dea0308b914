//! The commands of the README, and the output that the manual shows.

use super::run_in;

#[test]
fn every_command_in_its_table_runs() {
    let rows = include_str!("../../README.md").lines().filter_map(|line| line.split_once("| `clockscope "));
    // `cpi` and `watch` have tests of their own: not every machine can measure the one, and the other does not end.
    // A word in capitals is for the reader to fill in.
    let can_run = |command: &&str| {
        !["cpi", "watch"].iter().any(|name| command.starts_with(name))
            && !["SERVER", "FILE", "FOLDER", "PID"].iter().any(|word| command.contains(word))
    };
    let commands = rows.map(|row| row.1.trim_end_matches("` |")).filter(can_run);
    let folder = tempfile::tempdir().unwrap();
    let runs: Vec<_> = commands.map(|command| run_in(&folder, &command.replace("1min", "1s"))).collect();
    let without_output = runs.iter().filter(|run| run.out.is_empty()).count();
    assert_eq!(without_output, folder.path().read_dir().unwrap().count(), "{runs:?}");
    assert!(runs.len() >= 5);
    assert!(runs.iter().all(|run| matches!(run.code, Some(0..=3))), "{runs:?}");
}

#[test]
fn the_output_that_the_manual_shows_is_what_the_program_prints() {
    let (readme, first_check) = (include_str!("../../README.md"), include_str!("../../docs/first-check.md"));
    for (page, machines) in [(readme, &["kvm-clock"][..]), (first_check, &["kvm-clock", "boot-cpu-behind"])] {
        let shown: Vec<_> =
            page.split("```text\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
        assert_eq!(shown.len(), machines.len());
        for (block, machine) in shown.iter().zip(machines) {
            let printed = super::run(&format!("check --simulate {machine}")).out;
            assert!(printed.contains(block), "{block}\n{printed}");
        }
    }
}
