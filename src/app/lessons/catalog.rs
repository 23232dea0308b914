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
    let parse = |&(name, text): &(&str, &str)| {
        file::parse(name, text, Path::new("")).map_err(|mistake| anyhow::anyhow!("lesson {name}: {mistake}"))
    };
    FILES.iter().map(parse).collect()
}
