//! The course: every page on the screen, its terms, its examples, and a teacher's own lessons.

use std::path::Path;

use ratatui::layout::Size;

use super::snapshots::titled_frame;
use super::*;
use crate::app::base::document::Emphasis;
use crate::app::base::format::{Content, Format, RenderOptions};
use crate::app::lessons::figures::Figure;
use crate::app::lessons::prose::Text;
use crate::app::lessons::script::Lesson;
use crate::app::lessons::task::Task;
use crate::app::lessons::{Course, Place, catalog, file, glossary, handout};

const SMALL: Size = Size::new(80, 24);
/// Long enough for every figure to have its measurements.
const MEASURING_TIME: Nanos = 2 * SECOND;
/// An RTC ticks once a second, so its word on the rate comes later.
const TIME_FOR_WITNESSES: Nanos = 5 * SECOND;
const MANUAL: &str = include_str!("../../../../docs/lessons.md");

pub fn in_course(lessons: Vec<Lesson>) -> Rig {
    let mut rig = Rig::new(script::classroom(), 0);
    rig.state.course = Some(Course::new(lessons, None));
    rig
}

pub fn course_of(rig: &Rig) -> &Course {
    rig.state.course.as_ref().unwrap()
}

/// From the list, takes the chosen lesson to its end: each task while it is open, and then every choice of its page.
/// It answers with the first option, which is right for some tasks and wrong for others.
fn take_lesson(rig: &mut Rig, mut visit: impl FnMut(&mut Rig)) {
    rig.key(KeyCode::Enter);
    while course_of(rig).place != Place::List {
        let mut visit = |rig: &mut Rig| {
            let figure = course_of(rig).choice().and_then(|choice| choice.figure.as_ref());
            let time = if let Some(Figure::Witnesses) = figure { TIME_FOR_WITNESSES } else { MEASURING_TIME };
            rig.wait((time - rig.engine.snapshot().now).max(0));
            visit(rig);
        };
        if course_of(rig).open_task().is_some() {
            visit(rig);
            rig.press("lh\n");
        }
        for _ in 0..course_of(rig).page().map_or(1, |page| page.choices.len()) {
            visit(rig);
            rig.key(KeyCode::Right);
        }
        rig.key(KeyCode::Enter);
    }
}

pub fn own_lesson(pages: &str) -> Result<Lesson, String> {
    let file = format!("title = 'T'\nquestion = 'Q'\nrule = 'R'\n{pages}");
    file::parse("own", &file, Path::new("")).map_err(|mistake| mistake.to_string())
}

pub fn rendered(content: &dyn Content, format: Format, ascii: bool) -> String {
    let look = crate::app::base::terminal::Look { colour: false, ascii };
    format.renderer().render(content, RenderOptions { look, command: "", written_at: 0 }).unwrap()
}

#[test]
fn every_page_fits_a_small_terminal_and_shows_what_its_words_say() {
    let lessons = catalog::all().unwrap();
    let (mut rig, mut faults, mut snapshots) = (in_course(lessons.clone()), Vec::new(), Vec::new());
    for lesson in &lessons {
        let mut frames = String::new();
        take_lesson(&mut rig, |rig| {
            let (course, is_open) = (course_of(rig), course_of(rig).open_task().is_some());
            let is_kept = course.page().zip(course.choice()).is_none_or(|(page, shown)| {
                handout::printed_choices(page, true).any(|choice| std::ptr::eq(choice, shown))
            });
            let (label, shows) = match course.choice() {
                _ if is_open => ("before the answer".into(), "then Enter".into()),
                Some(choice) => (choice.label.clone(), choice.shows.clone()),
                None => ("the end".into(), "RULE".into()),
            };
            let frame = titled_frame(rig, if label.is_empty() { "a page" } else { &label }, SMALL);
            let in_one_line = frame.split_whitespace().collect::<Vec<_>>().join(" ");
            let example = course_of(rig).page().and_then(|page| page.example.as_ref());
            let mut listings = example.iter().flat_map(|example| {
                let output = if is_open { &[][..] } else { &example.output.0 };
                example.shown_code(!is_open).into_iter().chain(output.iter().map(String::as_str))
            });
            if !in_one_line.contains(&shows)
                || rig.state.extent.scroll > 0
                || !listings.all(|line| frame.contains(line))
            {
                faults.push(format!("{}: wanted {shows:?}, and nothing cut off\n{frame}", lesson.name));
            }
            frames.extend(is_kept.then_some(frame));
        });
        snapshots.push((&lesson.name, frames));
    }
    for (name, frames) in snapshots {
        insta::assert_snapshot!(name.clone(), frames);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_page_draws_at_any_size_and_in_ascii() {
    let lessons = catalog::all().unwrap();
    let mut rig = in_course(lessons.clone());
    for _ in &lessons {
        take_lesson(&mut rig, |rig| {
            for (width, height) in [(0, 0), (50, 14), (63, 17), (130, 40)] {
                rig.frame(width, height, FULL);
            }
            let marks = |text: String| text.matches('?').count();
            assert_eq!(marks(rig.text_in(80, 24, PLAIN)), marks(rig.text()), "{}", rig.text());
        });
    }
}

#[test]
fn every_lesson_has_an_example_a_figure_and_a_question() {
    for lesson in catalog::all().unwrap() {
        let choices = || lesson.pages.iter().flat_map(|page| &page.choices);
        assert!(lesson.examples().count() > 0 && lesson.quiz.is_some(), "{}", lesson.name);
        assert!(choices().any(|choice| choice.figure.is_some()), "{}", lesson.name);
        assert!(lesson.quiz.iter().all(|quiz| quiz.guess.is_some()), "{}", lesson.name);
        for page in &lesson.pages {
            assert!(!matches!(page.task(), Some(Task::Think)), "{}: an example has no guess", lesson.name);
            let is_checked = match &page.goal {
                Some(goal) if page.is_sweep => !page.choices[goal.correct].shows.is_empty(),
                _ => page.choices.iter().all(|choice| choice.label.is_empty() == choice.shows.is_empty()),
            };
            assert!(is_checked, "{}", lesson.name);
        }
    }
}

/// All that a learner reads in a lesson after its title, in order.
fn texts_of(lesson: &Lesson, rig: &Rig) -> Vec<Text> {
    let plain = |words: &str| Text::parse(&words.replace('*', " "));
    let asked = |task: Option<Task>| match task {
        Some(Task::Guess(guess)) => [&[guess.question.clone()][..], &guess.options].concat(),
        Some(Task::Goal(goal)) => vec![goal.question.clone()],
        _ => Vec::new(),
    };
    let mut texts = vec![lesson.question.clone()];
    for page in &lesson.pages {
        // A heading may name what its page goes on to define.
        texts.extend([page.text.clone(), plain(&page.heading)]);
        texts.extend(asked(page.task()));
        if let Some(example) = &page.example {
            texts.extend([&example.code, &example.output].map(|listing| plain(&listing.0.join("\n"))));
            texts.push(example.comment.clone());
        }
        texts.push(plain(&page.setting));
        for choice in &page.choices {
            texts.push(plain(&choice.label));
            let drawing = choice.figure.iter().map(|figure| figure.draw(&rig.state.snapshot));
            texts.extend(drawing.flat_map(|drawing| [plain(&drawing.words()), plain(drawing.key)]));
        }
    }
    texts.push(lesson.rule.clone());
    texts.extend(lesson.quiz.iter().flat_map(|quiz| [quiz.question.clone(), quiz.answer.clone()]));
    texts.extend(asked(lesson.quiz.as_ref().map(|quiz| quiz.task())));
    texts
}

/// Where a term is used before the bold words that introduce it, or is in bold and not in the glossary.
fn terms_out_of_order(lessons: &[Lesson]) -> (Vec<String>, Vec<String>) {
    let (terms, rig) = (glossary::terms(), Rig::new(script::classroom(), MEASURING_TIME));
    let (mut introduced, mut faults) = (vec![false; terms.len()], Vec::new());
    for lesson in lessons {
        let texts = texts_of(lesson, &rig).into_iter().chain([Text::parse(&lesson.title)]);
        for phrase in texts.flat_map(|text| text.paragraphs).flatten() {
            let used = glossary::used_in(&terms, &phrase.text);
            if phrase.emphasis == Emphasis::Strong {
                faults.extend(
                    used.is_empty()
                        .then(|| format!("{}: {:?} is not in the glossary", lesson.name, phrase.text)),
                );
                used.iter().for_each(|&term| introduced[term] = true);
            }
            let early = used.into_iter().filter(|&term| !introduced[term]);
            faults.extend(
                early.map(|term| format!("{}: {:?} in {:?}", lesson.name, terms[term].names[0], phrase.text)),
            );
        }
    }
    let left_out = terms.iter().zip(introduced).filter(|(_, is_introduced)| !is_introduced);
    (faults, left_out.map(|(term, _)| term.names[0].clone()).collect())
}

#[test]
fn each_term_is_introduced_before_its_first_other_use() {
    let mut lessons = catalog::all().unwrap();
    let (faults, never_introduced) = terms_out_of_order(&lessons);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(never_introduced.is_empty() || !cfg!(feature = "cpi"), "{never_introduced:?}");
    lessons.swap(0, 1);
    assert!(!terms_out_of_order(&lessons[..2]).0.is_empty(), "the test cannot fail");
}

/// The examples are written for x86-64.
#[cfg(target_arch = "x86_64")]
#[test]
fn every_example_compiles_and_prints_what_its_page_says() {
    use std::io::Write;
    use std::process::Command;

    /// How an example says that this machine cannot run it.
    const CANNOT_RUN_HERE: i32 = 77;
    let without_numbers = |text: &str| {
        let words =
            text.split_whitespace().map(|word| if word.contains(char::is_numeric) { "N" } else { word });
        words.collect::<Vec<_>>().join(" ")
    };
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("example.c"), folder.path().join("example"));
    for lesson in catalog::all().unwrap().into_iter().chain([lesson_of_the_manual()]) {
        for example in lesson.examples() {
            std::fs::write(&source, example.program()).unwrap();
            let mut compiler = Command::new("cc");
            compiler.args(["-O2", "-pthread", "-Wall", "-Wextra", "-Werror", "-o"]).args([&program, &source]);
            let compiled = compiler.output().expect("this test needs a C compiler");
            assert!(
                compiled.status.success(),
                "{}: {}",
                lesson.name,
                String::from_utf8_lossy(&compiled.stderr)
            );

            let run = Command::new(&program).output().unwrap();
            let [printed, complaint] =
                [run.stdout, run.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
            if run.status.code() == Some(CANNOT_RUN_HERE) {
                // Past the test runner's capture, so that the line is always seen.
                _ = write!(std::io::stderr(), "SKIPPED running the example of {}: {complaint}", lesson.name);
                continue;
            }
            assert!(run.status.success(), "{}: {printed}{complaint}", lesson.name);
            let shown = example.output.0.join("\n");
            match example.varies {
                true => assert_eq!(without_numbers(&printed), without_numbers(&shown), "{}", lesson.name),
                false => assert_eq!(printed.trim_end(), shown, "{}", lesson.name),
            }
        }
    }
}

#[test]
fn explanations_and_the_glossary_are_one_key_away() {
    let mut rig = Rig::new(script::classroom(), MEASURING_TIME);
    rig.press("G");
    rig.shows("Allan deviation");
    rig.key(KeyCode::End);
    rig.shows("witness");

    let mut rig = in_course(catalog::all().unwrap());
    rig.press("e");
    rig.shows("This is the list of lessons");
    rig.press("e");
    rig.click("Ticks are not cycles");
    rig.press("\n\ne");
    rig.shows("There is a pair of bars for each speed");
    rig.shows("The terms on this page");
    rig.press("e");
    rig.click("24 MHz");
    assert_eq!(course_of(&rig).choice_number, 1);
}

#[test]
fn a_page_that_does_not_fit_scrolls_to_its_end() {
    let mut rig =
        in_course(vec![own_lesson(&format!("[[page]]\ntext = '{} Omega'", "word ".repeat(900))).unwrap()]);
    rig.press("\n");
    rig.shows("more");
    assert!(!rig.text().contains("Omega"));
    rig.key(KeyCode::End);
    rig.shows("Omega");
}

#[test]
fn the_handout_has_every_figure_in_every_format() {
    let lessons = catalog::all().unwrap();
    let choices =
        lessons.iter().flat_map(|lesson| &lesson.pages).flat_map(|page| handout::printed_choices(page, true));
    let figures = choices.filter(|choice| choice.figure.is_some()).count();
    let handout = handout::Writer::new(false, true).course(&lessons).unwrap();

    let page = rendered(&handout, Format::Html, false);
    // The table of contents is no figure.
    assert_eq!(page.matches("<svg").count() + page.matches("<table").count() - 1, figures);
    let markdown = rendered(&handout, Format::Markdown, false);
    assert_eq!(markdown.matches("```text\n+-").count(), page.matches("<svg").count());
    assert_eq!(markdown.matches("```c\n").count(), lessons.iter().flat_map(Lesson::examples).count());
    assert!(!markdown.contains("This machine:") && markdown.contains("Simulated: two readings"));

    let [text, in_ascii] = [false, true].map(|ascii| rendered(&handout, Format::Text, ascii));
    assert_eq!(in_ascii.matches('?').count(), text.matches('?').count());
    assert_eq!(text.lines().find(|line| line.chars().count() > 80), None);
}

fn lesson_of_the_manual() -> Lesson {
    let file = MANUAL.split("```toml\n").nth(1).unwrap().split("```\n").next().unwrap();
    file::parse("manual", file, Path::new("")).unwrap()
}

#[test]
fn the_manual_lists_the_course_and_its_own_lesson_can_be_taken() {
    for lesson in catalog::all().unwrap() {
        assert!(MANUAL.contains(&format!("| `{}` | {} |", lesson.name, lesson.title)), "{}", lesson.name);
    }
    let (mut rig, mut seen) = (in_course(vec![lesson_of_the_manual()]), String::new());
    take_lesson(&mut rig, |rig| seen += &rig.text());
    let handout = handout::Writer::new(false, false).lesson(&lesson_of_the_manual()).unwrap();
    for text in [seen, rendered(&handout, Format::Text, false)] {
        assert!(
            ["SIMULATED", "PASS", "FAIL", "a shift is proved"].iter().all(|word| text.contains(word)),
            "{text}"
        );
    }
}

#[test]
fn each_figure_of_the_manual_can_be_drawn() {
    let figures: Vec<_> = MANUAL
        .split('`')
        .filter(|code| code.starts_with("figure"))
        .filter(|code| code.contains(" = "))
        .collect();
    assert!(figures.len() > 20);
    let rig = Rig::new(script::classroom(), MEASURING_TIME);
    for figure in figures.into_iter().filter(|figure| cfg!(feature = "cpi") || !figure.contains("sampling")) {
        let lesson = own_lesson(&format!("[[page]]\ntext = ''\n{figure}")).unwrap();
        let drawing = lesson.pages[0].choices[0].figure.as_ref().unwrap().draw(&rig.state.snapshot);
        assert!(!matches!(drawing.picture, crate::app::lessons::figures::Picture::NotYet), "{figure}");
    }
}

#[test]
fn figures_draw_at_the_ends_of_their_ranges() {
    let figures = [
        "multiplier = { frequency = '20GHz', bit_shift = 5 }",
        "multiplier = { frequency = '1MHz', bit_shift = 50 }",
        "overflow = { frequency = '20GHz', bit_shift = 5 }",
        "overflow = { frequency = '1MHz', bit_shift = 50 }",
        "split = { frequency = '20GHz', modulus = '1y' }",
        "split = { frequency = '1MHz', modulus = '1ms' }",
        "probes = { count = 1, shift = '-1us', delay = '0ns', one_way = true }",
        "bars = { title = '', unit = '', bars = [['', 0]] }",
        "bars = { title = '時計', unit = '秒', bars = [['時計時計時計時計時計時計時計時計時計時計時計時計時計時計', -3]] }",
        "table = { title = '', rows = [[''], ['']] }",
        "costs = { clocks = [] }",
        "witness = { rate = '-10%' }",
        "correction = { step = '-1d', slew = '10%' }",
        "gap = {}",
        "moduli = { frequency = '1MHz' }",
        "migration = { shift = '100us' }",
        "three-reads = { shift = '-1us' }",
    ];
    let pages: String =
        figures.iter().map(|figure| format!("[[page]]\ntext = ''\nfigure.{figure}\n")).collect();
    let mut pages_seen = 0;
    take_lesson(&mut in_course(vec![own_lesson(&pages).unwrap()]), |rig| {
        rig.frame(50, 14, FULL);
        pages_seen += 1;
        rig.shows(&format!("page {pages_seen} of"));
    });
    assert_eq!(pages_seen, figures.len() + 1);
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    // The page's own lines are 4 and 5.
    for (rest, line, cause) in [
        ("txet = 'a'", 6, "unknown field `txet`"),
        ("heading = unquoted", 6, "quote"),
        ("\nscreen = 'shfit'", 7, "there is no screen 'shfit'"),
        ("figure.pie = {}", 6, "unknown variant `pie`"),
        ("[page.figure.probes]\ncount = 0\nshift = '1ns'\ndelay = '1ns'", 7, "must be from 1 to 100,000"),
        ("[page.figure.probes]\ncount = 1\nshift = '1 parsec'\ndelay = '1ns'", 8, "parsec"),
        ("[page.figure.table]\ntitle = ''\nrows = [['a', 'b'], ['c']]", 8, "row 2 has 1 cell"),
        ("machine = 'no-such'", 6, "machine 'no-such'"),
        ("choices = [\n{ label = 'a' }]", 7, "nothing to show"),
        ("screen = 'shift'\nchoices = [\n{ label = 'a' },\n{ label = 'b', faults = ['1:stuk'] }]", 9, "stuk"),
        ("screen = 'shift'\nchoices = [{ label = 'b', faults = [\n'1:stuck',\n'9:stuck'] }]", 9, "9"),
        ("screen = 'cost'\nchoices = [\n{ label = 'a', clock = 'sundial' }]", 8, "is not a clock"),
        ("\n[[page]]\nheading = 'No text'", 7, "missing field `text`"),
        ("\nguess = { options = ['a', 'b'], correct = 3 }", 7, "from 1 to 2"),
        ("\nguess.options = ['a']\nguess.correct = 1", 7, "from 2 to 6 options"),
        ("guess = { options = ['a', 'b'], correct = 1 }", 4, "needs an example or a figure"),
        ("\nsweep.methods = { shift = '1ns' }", 7, "a list of at least two values"),
        ("\nsweep.methods = { shift = ['1ns', '1h'] }", 7, "must be from"),
        ("figure = 'counter'\nsweep.methods = { shift = ['1ns', '2ns'] }", 7, "takes the place"),
        ("sweep.methods = { shift = ['1ns', '2us'] }\ngoal = { question = '', answer = 3 }", 7, "1 ns; 2 µs"),
        ("figure = 'counter'\ngoal = { question = '', answer = 3 }", 7, "needs a sweep or choices"),
        ("[page.example]\ncode = ''", 6, "missing field `output`"),
    ] {
        let mistake = own_lesson(&format!("[[page]]\ntext = 'a'\n{rest}")).map(drop).unwrap_err();
        assert!(
            mistake.starts_with(&format!("line {line}: ")) && mistake.contains(cause),
            "{rest}\n{mistake}"
        );
    }
    assert!(own_lesson("page = []").unwrap_err().contains("at least one"));
}

#[test]
fn a_lesson_of_ones_own_stays_text() {
    let markup = r#""<b>[x](https://y) \u001b[2J **<i>** `</code>`""#;
    let pages = format!(
        "[[page]]\nheading = {markup}\ntext = {markup}\nexample = {{ code = {markup}, output = {markup} }}\n\
        figure.bars = {{ title = {markup}, unit = {markup}, caption = {markup}, bars = [[{markup}, 1]] }}"
    );
    let lesson = own_lesson(&pages).unwrap();
    let handout = handout::Writer::new(false, false).lesson(&lesson).unwrap();
    let [text, markdown, page] =
        [Format::Text, Format::Markdown, Format::Html].map(|format| rendered(&handout, format, false));
    assert!(
        !page.contains("<b>") && !page.contains("<i>") && page.contains("<code>&lt;/code&gt;</code>"),
        "{page}"
    );
    assert!(markdown.contains(r"\<b\>\[x\](https\://y) **\<i\>** `</code>`"), "{markdown}");
    let mut rig = in_course(vec![lesson]);
    rig.press("\n\n");
    assert!([text, markdown, page, rig.text()].iter().all(|shown| !shown.contains('\x1b')));
}
