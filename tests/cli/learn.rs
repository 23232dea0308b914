//! `clockscope learn` without a terminal: handouts, examples, and lessons of one's own.

use super::*;

const LESSON: &str = r#"title = "Two sockets"
question = "Do they agree?"
rule = "Measure it."

[[page]]
text = "The second one is **late**."
machine = "machine.toml"
figure = "shifts"
"#;
const MACHINE: &str = "title = 'Late'\ncpus = '0-1'\nhz = '2GHz'\nfaults = ['1:offset=-2us']\n";

/// The lesson and its machine lie in `course/`.
fn folder_with(lesson: impl AsRef<[u8]>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("course")).unwrap();
    std::fs::write(folder.path().join("course/own.toml"), lesson).unwrap();
    std::fs::write(folder.path().join("course/machine.toml"), MACHINE).unwrap();
    folder
}

fn handout_of(lesson: impl AsRef<[u8]>) -> Run {
    run_in(folder_with(lesson).path(), "learn course/own.toml")
}

#[test]
fn the_released_lessons_keep_their_names() {
    let names =
        "migration three-reads closed-loop density ticks fences calibration modulus vdso coarse events";
    for name in names.split(' ').chain(cfg!(feature = "cpi").then_some("sampling")) {
        let example = run(&format!("learn {name} --example"));
        assert!(example.code == Some(0) && example.out.contains("int main(void) {"), "{example:?}");
    }
    assert_eq!(run("learn 2 --format markdown").out, run("learn TICKS --format markdown").out);
    run("learn sundials").assert_refused(64, "choose from tsc, ticks");
    run("learn ticks --example=2").assert_refused(64, "has 1 example");
}

#[test]
fn the_whole_course_is_written_as_a_web_page() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(run_in(&folder, "learn all --output course.html").code, Some(0));
    let page = std::fs::read_to_string(folder.path().join("course.html")).unwrap();
    for part in ["Lesson 1: What is the TSC?", "This machine: ", "<svg", "<h2>Glossary</h2>"] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn a_lesson_of_ones_own_finds_its_machine_however_it_was_saved() {
    let clean = handout_of(LESSON);
    assert!(clean.out.contains("Simulated: ") && clean.out.contains("CPU 1 does not hold zero"), "{clean:?}");
    let from_windows = format!("\u{feff}{}", LESSON.replace('\n', "\r\n"));
    let in_utf_16: Vec<u8> = from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(handout_of(in_utf_16).out, clean.out);
}

#[test]
fn the_first_lesson_format_opens_and_its_answer_comes_last() {
    let handout = handout_of(include_str!("../samples/lesson-1.toml"));
    assert!(handout.out.contains("a shift is proved"), "{handout:?}");
    assert!(handout.out.trim_end().ends_with("it has counted for less time."), "{handout:?}");
}

#[test]
fn a_mistake_names_its_file_and_line_and_no_input_is_written_over() {
    handout_of(LESSON.replace("shifts", "shfits"))
        .assert_refused(64, "course/own.toml: line 8: unknown variant `shfits`");
    let folder = folder_with(LESSON);
    run_in(&folder, "learn absent.toml").assert_refused(64, "absent.toml: No such file");
    for (input, content) in [("course/own.toml", LESSON), ("course/machine.toml", MACHINE)] {
        run_in(&folder, &format!("learn course/own.toml --output {input}")).assert_refused(64, input);
        assert_eq!(std::fs::read_to_string(folder.path().join(input)).unwrap(), content);
    }
}

#[test]
fn a_part_of_the_course_is_printed_with_or_without_its_answers() {
    let (whole, students) = (run("learn 6,7,10").out, run("learn modulus-7,closed-loop,6 --no-answers").out);
    for text in [&whole, &students] {
        let headings: Vec<_> =
            text.lines().filter_map(|line| line.strip_prefix("Lesson ")?.split_once(':')).collect();
        assert_eq!(headings.iter().map(|heading| heading.0).collect::<Vec<_>>(), ["6", "7", "10"]);
    }
    for answer in ["5 s comes out as 0.705 s", "To lesson 7", "The answer: 24"] {
        assert!(whole.contains(answer) && !students.contains(answer), "{answer}");
    }
    for (arguments, cause) in [
        ("6,99", "no lesson '99'"),
        ("8-6", "no lesson '8-6'"),
        ("6,7 --example", "needs one lesson"),
        ("6 --seed 1", "goes with `learn mystery`"),
    ] {
        run(&format!("learn {arguments}")).assert_refused(64, cause);
    }
}

#[test]
fn a_mysterys_sheet_has_its_answer_only_for_the_teacher() {
    let (key, sheet) = (run("learn mystery --seed 3").out, run("learn mystery --seed 3 --no-answers").out);
    assert!(sheet.contains("--seed 3") && !sheet.contains("Answer"), "{sheet}");
    assert!(key.starts_with(&sheet) && key.contains("Answer"), "{key}");
}
