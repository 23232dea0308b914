//! A lesson and a mystery, taken on a pseudo-terminal.

use crate::explorer::explorer;

fn take(arguments: &[&str], steps: &[(&str, &str)]) {
    let mut terminal = explorer(arguments);
    for (keys, shown) in steps {
        terminal.press(keys);
        terminal.sees(shown);
    }
    terminal.press("q");
    assert!(terminal.end().success());
}

#[test]
fn a_lesson_starts_its_machines_and_reaches_its_rule() {
    let steps = [
        ("", "page 1 of"),
        ("\r", "This counter rises by about"),
        ("e", "being measured on your own machine"),
        ("g", "Allan deviation"),
        ("g\r\r", "What does it print?"),
        ("j\r", "Not quite."),
        ("\r", "RULE"),
        ("jj\r", "Right."),
        ("\r", "a few minutes each"),
    ];
    take(&["learn", "tsc"], &steps);
}

#[test]
fn a_part_of_the_course_keeps_its_numbers() {
    take(&["learn", "7,9"], &[("j\r", "LESSON 9")]);
}

#[test]
fn a_mystery_is_watched_at_once_and_then_marked() {
    let steps = [("", "One fault, or none"), ("s", "That waits until"), ("dshift\r0\r1ns\r", "NOT SOLVED")];
    take(&["learn", "mystery", "--seed", "1"], &steps);
}
