//! Every released JSON key, and every released flag that its command has a use for. The lists are in tests/samples.

use std::collections::BTreeSet;

use crate::*;

/// Each line of the list is a command (`-` for none) and its flags.
#[test]
fn every_released_flag_is_still_offered() {
    for line in include_str!("../samples/released-flags.txt").lines() {
        let (command, flags) = line.split_once(' ').unwrap();
        if command == "cpi" && !cfg!(feature = "cpi") {
            continue;
        }
        let help = run(&format!("{} --help", command.trim_start_matches('-')));
        let offered: BTreeSet<_> = help.out.split([' ', ',', '\n']).collect();
        let lost: Vec<_> = flags.split(' ').filter(|flag| !offered.contains(flag)).collect();
        assert!(help.code == Some(0) && lost.is_empty(), "`{command}` has lost {lost:?}");
    }
}

/// Adds `PATH TYPE` for each value in `value`. `[]` stands for any item of a list.
fn collect_keys(value: &Value, path: &str, keys: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| collect_keys(field, &format!("{path}.{key}"), keys));
        }
        Value::Array(list) => list.iter().for_each(|item| collect_keys(item, &format!("{path}[]"), keys)),
        Value::Null => _ = keys.insert(format!("{path} null")),
        Value::Bool(_) => _ = keys.insert(format!("{path} boolean")),
        Value::Number(_) => _ = keys.insert(format!("{path} number")),
        Value::String(_) => _ = keys.insert(format!("{path} string")),
    }
}

/// A line of the list that starts with `$` is a command. The lines below it are keys of its output, with their types.
#[test]
fn every_released_json_key_is_still_written_with_its_type() {
    let (mut command, mut written, mut lost) = ("", BTreeSet::new(), Vec::new());
    for line in include_str!("../samples/released-keys.txt").lines() {
        if let Some(arguments) = line.strip_prefix("$ ") {
            (command, written) = (arguments, BTreeSet::new());
            let run = run_in(env!("CARGO_MANIFEST_DIR"), &format!("{arguments} --json"));
            collect_keys(&serde_json::from_str(&run.out).expect(&run.err), "", &mut written);
        } else if !written.contains(line) {
            lost.push(format!("{command}: {line}"));
        }
    }
    assert!(lost.is_empty(), "{lost:#?}");
}
