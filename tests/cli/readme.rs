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

#[test]
fn the_manual_links_to_what_exists_and_asks_for_this_version() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let anchor_of = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for page in pages.chain([root.join("README.md"), root.join("CHANGELOG.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        for (link, _) in text.split("](").skip(1).filter_map(|rest| rest.split_once(')')) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
            };
            assert!(
                link.contains("://") || (target.exists() && (anchor.is_empty() || has_anchor())),
                "{page:?}: {link}"
            );
        }
        for asked in
            text.split("clockscope = { version = \"").skip(1).filter_map(|rest| rest.split('"').next())
        {
            assert!(env!("CARGO_PKG_VERSION").starts_with(asked), "{page:?}: {asked}");
        }
    }
}
