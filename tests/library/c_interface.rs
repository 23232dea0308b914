//! C and C++ programs, built against the library as it is packaged.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::skip::say_skipped;

/// The exit code of a C program that the kernel has refused what it needs.
const SKIPPED: i32 = 77;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Where the library is installed. `None` under emulation, where the compilers are for another machine.
static PREFIX: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    (crate::emulator::words_to_start("").len() == 1).then(|| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("c-prefix");
        output_of(Command::new(in_project(".ci/c-library")).arg(&prefix));
        prefix
    })
});

fn installed() -> Option<&'static Path> {
    if PREFIX.is_none() {
        say_skipped("there is no C compiler for an emulated machine");
    }
    PREFIX.as_deref()
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.code() == Some(SKIPPED) {
        say_skipped(&format!("the kernel refused {command:?} what it needs"));
    } else {
        assert!(output.status.success(), "{command:?}: {}\n{out}{err}", output.status);
    }
    out
}

/// Runs a shell command in `folder`, for at most a minute, as a user who has installed the library would.
fn shell(prefix: &Path, folder: &Path, line: &str) -> String {
    let mut shell = Command::new("timeout");
    shell.args(["60", "sh", "-ec", line]).current_dir(folder).env("SOURCES", in_project("tests/library/c"));
    output_of(
        shell.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")).env("LD_LIBRARY_PATH", prefix.join("lib")),
    )
}

/// Builds one of the programs in tests/library/c with the static library.
fn built(prefix: &Path, name: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let flags =
        "$(pkg-config --static --cflags --libs clockscope | sed 's/-lclockscope/-l:libclockscope.a/')";
    shell(
        prefix,
        folder.path(),
        &format!(r#"cc -O2 -Wall -Wextra -Werror "$SOURCES/{name}.c" -o {name} {flags}"#),
    );
    folder
}

#[test]
fn the_examples_in_the_manual_build_by_its_own_commands_and_run() {
    let Some(prefix) = installed() else { return };
    let (manual, folder) = (include_str!("../../docs/c.md"), tempfile::tempdir().unwrap());
    let block = |language: &str| {
        manual.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
    };
    for (language, file, told) in [("c", "nap.c", "slept for"), ("cpp", "survey.cpp", "a million ticks take")]
    {
        fs::write(folder.path().join(file), block(language)).unwrap();
        let command = manual.lines().find(|line| line.contains(file) && line.contains("pkg-config")).unwrap();
        assert!(command.contains("-Wall -Werror"));
        shell(prefix, folder.path(), &format!("{command} -Wextra -pedantic"));
        // A busy machine may give no verdict, for which the survey exits with 3.
        let mut outputs = (0..20).map(|_| shell(prefix, folder.path(), "./a.out 2>&1 || test $? = 3"));
        let output = outputs.find(|output| !output.contains("too little evidence")).unwrap();
        assert!(output.contains(told), "{output}");
    }
}

#[test]
fn the_shared_library_exports_the_functions_of_the_header_and_no_others() {
    let Some(prefix) = installed() else { return };
    let symbols = shell(prefix, prefix, "nm -D --defined-only --format=just-symbols lib/libclockscope.so");
    let header = fs::read_to_string(prefix.join("include/clockscope.h")).unwrap();
    let starts = header.lines().filter(|line| line.starts_with(char::is_alphabetic));
    let mut declared: Vec<_> =
        starts.filter_map(|line| line.split_once('(')?.0.split(' ').next_back()).collect();
    declared.sort_unstable();
    let mut exported: Vec<_> = symbols.lines().collect();
    exported.sort_unstable();
    assert_eq!(exported, declared);
}

#[test]
fn the_first_call_harms_no_process_that_clock_gettime_would_not() {
    let Some(prefix) = installed() else { return };
    let folder = built(prefix, "host");
    for case in ["sigwait", "seccomp", "handler", "dlclose", "unshare", "fork", "forbidden", "arguments"] {
        shell(prefix, folder.path(), &format!("./host {case} libclockscope.so"));
    }
}

#[test]
fn under_a_mocked_slew_real_threads_stay_in_order_and_within_a_microsecond() {
    let Some(prefix) = installed() else { return };
    let folder = built(prefix, "slew");
    // The second has the CPU's number from the processor, as with an older C library.
    for line in ["./slew", "GLIBC_TUNABLES=glibc.pthread.rseq=0 ./slew"] {
        let told = shell(prefix, folder.path(), line);
        assert!(told.contains("no incident seen"), "{told}");
    }
}
