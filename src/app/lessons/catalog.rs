//! The course that is built into the program.

use std::path::Path;

use super::file;
use super::script::Lesson;

macro_rules! lessons {
    ($($(#[$only:meta])? $name:literal)+) => {
        &[$($(#[$only])? ($name, include_str!(concat!("../../../assets/lessons/", $name, ".toml")))),+]
    };
}

/// Each lesson needs only those before it.
const FILES: &[(&str, &str)] = lessons! {
    "tsc" "ticks" "vdso" "coarse" "calibration" "modulus"
    "migration" "fences" "three-reads" "closed-loop" "density"
    "events" "true-time" "stalls" #[cfg(feature = "cpi")] "sampling" "verdicts"
};

pub fn all() -> anyhow::Result<Vec<Lesson>> {
    let parse = |(&(name, text), number): (&(&str, &str), usize)| {
        let lesson = file::parse(name, text, Path::new(""));
        Ok(Lesson { number: Some(number), ..lesson.map_err(|why| anyhow::anyhow!("lesson {name}: {why}"))? })
    };
    FILES.iter().zip(1..).map(parse).collect()
}

/// The lessons that a list such as `6,7,8`, `6-8` or `tsc,fences` names, in its order. An error is the part that names none.
pub fn part<'a>(lessons: &[Lesson], list: &'a str) -> Result<Vec<Lesson>, &'a str> {
    let position = |name: &str| {
        let is_named =
            |lesson: &Lesson| lesson.name.eq_ignore_ascii_case(name) || name.parse().ok() == lesson.number;
        lessons.iter().position(is_named)
    };
    let range = |item: &str| {
        let (first, last) = if position(item).is_some() { (item, item) } else { item.split_once('-')? };
        let (first, last) = (position(first.trim())?, position(last.trim())?);
        (first <= last).then_some(first..=last)
    };
    let mut part: Vec<Lesson> = Vec::new();
    for item in list.split(',').map(str::trim) {
        for lesson in &lessons[range(item).ok_or(item)?] {
            if part.iter().all(|earlier| earlier.number != lesson.number) {
                part.push(lesson.clone());
            }
        }
    }
    Ok(part)
}
