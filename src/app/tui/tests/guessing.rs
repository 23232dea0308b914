//! What the lessons ask before they tell, on the screen and in a handout for students.

use super::lessons::{course_of, in_course, own_lesson, rendered};
use super::*;
use crate::app::base::format::Format;
use crate::app::lessons::prose::Text;
use crate::app::lessons::script::Lesson;
use crate::app::lessons::{Place, catalog, file, handout};

fn in_lesson(name: &str) -> Rig {
    let mut rig = in_course(catalog::part(&catalog::all().unwrap(), name).unwrap());
    rig.press("\n");
    rig
}

/// Without the spaces, since a line may end at any of them.
fn squeezed(text: &str) -> String {
    text.replace([' ', '\n', '`'], "")
}

/// What a place in a lesson keeps back until it is answered.
fn conclusions(lesson: &Lesson, place: Place, rig: &Rig) -> Vec<String> {
    let mut all = Vec::new();
    match place {
        Place::Page(number) if lesson.pages[number].task().is_some() => {
            let page = &lesson.pages[number];
            if let Some(example) = &page.example {
                all.extend([example.output.0[0].clone(), example.comment.plain()]);
            }
            let figures = page.choices.iter().filter_map(|choice| choice.figure.as_ref());
            all.extend(figures.map(|figure| Text::parse(&figure.draw(&rig.state.snapshot).outcome).plain()));
        }
        Place::Rule => all.extend(lesson.quiz.iter().map(|quiz| quiz.answer.plain())),
        _ => {}
    }
    all.iter().map(|text| squeezed(text)).collect()
}

#[test]
fn nothing_is_told_before_it_is_asked_and_enter_alone_answers_nothing() {
    let lessons = catalog::all().unwrap();
    let (mut rig, mut tasks) = (in_course(lessons.clone()), 0);
    for lesson in &lessons {
        rig.press("\n");
        while course_of(&rig).place != Place::List {
            if course_of(&rig).open_task().is_some() {
                rig.wait(SECOND);
                let hidden = conclusions(lesson, course_of(&rig).place, &rig);
                let tells = |rig: &mut Rig| {
                    let text = squeezed(&rig.text_at(100, 60));
                    hidden.iter().any(|conclusion| text.contains(conclusion))
                };
                for keys in ["", "\n\n\n", "e", "elh"] {
                    rig.press(keys);
                    assert!(!tells(&mut rig) && !rig.text().contains("// Wrong"), "{}", rig.text());
                }
                rig.press("\n");
                rig.wait(SECOND);
                let hidden = conclusions(lesson, course_of(&rig).place, &rig);
                let text = squeezed(&rig.text_at(100, 60));
                assert!(hidden.iter().any(|conclusion| text.contains(conclusion)), "{}", rig.text());
                tasks += 1;
            }
            rig.press("\n");
        }
    }
    assert!(tasks > 3 * lessons.len());
}

#[test]
fn a_sweeps_answer_is_where_its_figure_changes_its_word() {
    let rig = Rig::new(script::classroom(), 0);
    for lesson in catalog::all().unwrap() {
        for (page, goal) in lesson.pages.iter().filter(|page| page.is_sweep).map(|page| (page, &page.goal)) {
            let correct = goal.as_ref().expect("a sweep has a goal").correct;
            let outcome =
                |index: usize| page.choices[index].figure.as_ref().unwrap().draw(&rig.state.snapshot).outcome;
            let first = (0..page.choices.len()).position(|index| {
                squeezed(&outcome(index)).contains(&squeezed(&page.choices[correct].shows))
            });
            assert_eq!(first, Some(correct), "{}: {}", lesson.name, page.heading);
        }
    }
}

#[test]
fn a_guess_is_marked_and_stays_answered() {
    let mut rig = in_lesson("tsc");
    rig.press("\n\n\n\n");
    rig.shows("First choose");
    rig.press("jj\n");
    rig.shows("Not quite. The answer: 260 ms");
    rig.press("b\n");
    rig.shows("slept for 260 ms");
    rig.press("\n");
    (0..2).for_each(|_| rig.click(") 2 ms"));
    rig.shows("Right.");
}

#[test]
fn a_sweep_stops_at_its_ends_and_goes_on_after_the_answer() {
    let mut rig = in_lesson("migration");
    rig.press("\nhh");
    assert_eq!(course_of(&rig).choice_number, 0);
    rig.press("llll\n");
    rig.shows("Right. The answer: 11 µs");
    rig.press("llllll");
    rig.shows("measures -11 µs");
    rig.click("├─");
    assert_eq!(course_of(&rig).choice_number, 0);
}

#[test]
fn a_handout_for_students_has_every_question_and_no_answer() {
    let (lessons, rig) = (catalog::all().unwrap(), Rig::new(script::classroom(), 0));
    let [students, teachers] = [false, true].map(|has_answers| {
        let handout = handout::Writer::new(false, false).with_answers(has_answers).course(&lessons).unwrap();
        squeezed(&rendered(&handout, Format::Text, false))
    });
    assert!(["Theanswer", "//Wrong"].iter().all(|word| teachers.contains(word) && !students.contains(word)));
    for lesson in &lessons {
        let places = (0..lesson.pages.len()).map(Place::Page).chain([Place::Rule]);
        for conclusion in places.flat_map(|place| conclusions(lesson, place, &rig)) {
            assert!(!students.contains(&conclusion), "{conclusion}");
        }
        let guesses = lesson.pages.iter().flat_map(|page| &page.guess).map(|guess| &guess.question);
        let goals = lesson.pages.iter().flat_map(|page| &page.goal).map(|goal| &goal.question);
        for question in guesses.chain(goals) {
            assert!(students.contains(&squeezed(&question.plain())), "{question:?}");
        }
    }
}

#[test]
fn a_lesson_of_the_first_format_is_taken_to_its_end_by_enter_alone() {
    let sample = include_str!("../../../../tests/samples/lesson-1.toml");
    let mut rig = in_course(vec![file::parse("first", sample, std::path::Path::new("")).unwrap()]);
    for shown in
        ["What does it print?", "18446744073709550616", "may agree", "PASS", "Think it over", "less time"]
    {
        rig.press("\n");
        rig.wait(SECOND);
        rig.shows(shown);
    }
    let page = "[[page]]\ntext = ''\nscreen = 'conversion'\nchoices = [{ label = '', conversion = ['24000000', '22'] }]";
    let mut rig = in_course(vec![own_lesson(page).unwrap()]);
    rig.press("\n");
    rig.shows("at 24,000,000 Hz");
    rig.shows("22, by hand");
}
