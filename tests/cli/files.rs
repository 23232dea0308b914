//! Writing files so that nothing is lost.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use crate::inputs::SCENARIO;
use crate::*;

/// A quick command with a report of a few kilobytes.
const CHECK: &str = "check --simulate healthy-server --cpus 0-1 --duration 300ms --json";
const NOBODY: u32 = 65_534;

/// A folder that holds one file, named `file`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with_file(content: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("file"), content).unwrap();
        folder
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().mode() & 0o7777
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs a shell script here, in which `"$@"` is the program with `arguments`.
    fn shell(&self, script: &str, arguments: &str) -> Run {
        Run::of(wrapped(&["sh", "-c", script, "sh"], arguments).current_dir(&self.0))
    }

    fn run(&self, arguments: &str) -> Run {
        run_in(&self.0, arguments)
    }

    /// Gives `name` to another user, or says that the test is skipped.
    fn give_away(&self, name: &str, group: u32) -> bool {
        let given = chown(self.path(name), Some(NOBODY), Some(group));
        given.inspect_err(|_| skip::say_skipped("only root can give a file away")).is_ok()
    }
}

#[test]
fn no_input_is_written_over() {
    let folder = Folder::with_file(SCENARIO);
    symlink("file", folder.path("link")).unwrap();
    symlink("new", folder.path("dangling")).unwrap();
    symlink(".", folder.path("here")).unwrap();
    fs::hard_link(folder.path("file"), folder.path("twin")).unwrap();
    for (arguments, cause) in [
        ("check --simulate file --output ./file", "--output would replace file"),
        ("check --simulate file --output link", "--output would replace file"),
        ("check --simulate file --record file --force", "--record would replace file"),
        ("check --simulate file --record twin --force", "--record would replace file"),
        ("check --simulate - --output file", "--output would replace the file behind `-`"),
        ("check --replay file --output file", "--output would replace file"),
        ("host --kernel-log file --output file", "--output would replace file"),
        ("host --kernel-log - --output file", "--output would replace the file behind `-`"),
        ("host --kernel-log /dev/stdin --output link", "--output would replace /dev/stdin"),
        ("check --record new --output ./new", "name the same file"),
        ("check --record new --output dangling", "name the same file"),
        ("check --record new --output here/new", "name the same file"),
        ("check --record file --force --output link", "name the same file"),
    ] {
        folder.shell(r#""$@" <file"#, arguments).assert_refused(64, cause);
    }
    assert_eq!(folder.read("file"), SCENARIO);
    assert_eq!(folder.names(), ["dangling", "file", "here", "link", "twin"]);
}

#[test]
#[cfg(feature = "cpi")]
fn nothing_that_a_profiled_command_uses_is_written_over() {
    let folder = Folder::with_file("#!/bin/sh\n");
    folder.set_mode("file", 0o755);
    for (script, command) in [
        (r#""$@""#, "./file"),
        (r#""$@""#, "sh file"),
        (r#""$@""#, "dd if=file"),
        (r#""$@" <file"#, "cat"),
        (r#"mkdir empty; PATH=$PWD:$PATH; cd empty; "$@""#, "file"),
    ] {
        let arguments = format!("cpi --output {} -- {command}", folder.path("file").display());
        folder.shell(script, &arguments).assert_refused(64, "--output would replace");
    }
    assert_eq!(folder.read("file"), "#!/bin/sh\n");
}

#[test]
fn a_descriptor_is_appended_to_under_any_of_its_names() {
    let report = run(CHECK).out;
    for (name, number) in [
        ("/dev/stderr", 2),
        ("/proc/self/fd/1", 1),
        ("/dev/fd/5", 5),
        ("/proc/thread-self/fd/1", 1),
        ("link", 2),
    ] {
        for redirection in [">>", ">"] {
            let folder = Folder::with_file("");
            symlink("/dev/stderr", folder.path("link")).unwrap();
            let script = format!(
                r#"exec {number}{redirection}file; echo before >&{number}; "$@"; echo after >&{number}"#
            );
            folder.shell(&script, &format!("{CHECK} --output {name}"));
            assert_eq!(folder.read("file"), format!("before\n{report}after\n"), "{name} {redirection}");
        }
    }
}

#[test]
fn a_descriptor_that_was_not_passed_in_is_an_error_and_the_report_survives() {
    let folder = Folder::with_file("");
    // The lowest free descriptors are the program's own, such as the recording's.
    let lost = folder.shell(r#""$@" 3>&-"#, &format!("{CHECK} --record new --output /dev/fd/3"));
    assert!(lost.code == Some(70) && lost.out == run(CHECK).out, "{}", lost.err);
    assert_eq!(folder.run("check --replay new").code, Some(0));
}

#[test]
fn a_replaced_file_keeps_its_mode_and_a_new_one_follows_the_umask() {
    let folder = Folder::with_file("old");
    folder.set_mode("file", 0o604);
    for name in ["file", "new"] {
        folder.shell(r#"umask 027; "$@""#, &format!("{CHECK} --output {name}"));
        assert_eq!(folder.read(name), run(CHECK).out);
    }
    assert_eq!([folder.mode("file"), folder.mode("new")], [0o604, 0o640]);
}

#[test]
fn a_replaced_file_keeps_its_owner() {
    // Longer than the report, so that a write in place must also cut the file.
    let folder = Folder::with_file(&"old".repeat(100_000));
    if !folder.give_away("file", 100) {
        return;
    }
    folder.set_mode("file", 0o666);
    // Without `CAP_CHOWN`, root is like any other user who may write the file.
    for script in [r#"setpriv --bounding-set -chown "$@""#, r#"echo old >file; "$@""#] {
        let written = folder.shell(script, &format!("{CHECK} --output file"));
        if written.err.contains("setpriv") {
            skip::say_skipped(written.err.trim());
            continue;
        }
        let facts = folder.path("file").metadata().unwrap();
        assert_eq!([facts.uid(), facts.gid()], [NOBODY, 100], "{script}");
        assert_eq!((folder.read("file"), folder.names()), (run(CHECK).out, vec!["file".to_owned()]));
    }
}

#[test]
fn a_replaced_file_keeps_its_access_list() {
    let folder = Folder::with_file("old");
    let listed = folder.shell(r#"setfacl -m u:4321:rw file && "$@" && getfacl -n file"#, "man --output file");
    if listed.err.contains("setfacl") {
        return skip::say_skipped(listed.err.trim());
    }
    assert!(listed.out.contains("user:4321:rw-") && folder.read("file").contains(".TH"), "{listed:?}");
}

#[test]
fn a_read_only_file_is_refused_even_to_root() {
    let folder = Folder::with_file("old");
    folder.set_mode("file", 0o444);
    symlink("file", folder.path("link")).unwrap();
    for flags in ["--output file", "--output link", "--record file --force"] {
        folder.run(&format!("{CHECK} {flags}")).assert_refused(64, "it is read-only");
    }
    assert_eq!(folder.read("file"), "old");
}

#[test]
fn links_stay_and_their_targets_are_written_or_made() {
    let folder = Folder::with_file("old");
    fs::create_dir(folder.path("inner")).unwrap();
    for (link, target) in
        [("link", "file"), ("inner/dangling", "../new"), ("far", "inner/dangling"), ("loop", "loop")]
    {
        symlink(target, folder.path(link)).unwrap();
    }
    for (link, target) in [("link", "file"), ("far", "new")] {
        folder.run(&format!("{CHECK} --output {link}"));
        assert!(folder.path(link).is_symlink());
        assert_eq!(folder.read(target), run(CHECK).out);
    }
    let looped = folder.run(&format!("{CHECK} --output loop"));
    assert!(looped.code == Some(70) && looped.err.contains("symbolic links"), "{}", looped.err);
    assert!(folder.path("loop").is_symlink());
}

#[test]
fn a_write_past_the_size_limit_leaves_the_old_file_and_nothing_else() {
    if crate::emulator::words_to_start("").len() > 1 {
        return skip::say_skipped("qemu passes the limit before `main`, when it writes out /proc/self/maps");
    }
    let folder = Folder::with_file("old");
    let cut = folder.shell(r#"ulimit -f 1; "$@""#, &format!("{CHECK} --output file"));
    assert!(cut.code == Some(70) && cut.err.contains("File too large"), "{}", cut.err);
    assert_eq!(cut.out, run(CHECK).out);
    assert_eq!((folder.read("file"), folder.names()), ("old".to_owned(), vec!["file".to_owned()]));

    let cut = folder.shell(r#"ulimit -f 2; "$@""#, &format!("{CHECK} --record new"));
    assert!(
        cut.code == Some(70) && cut.err.contains("File too large") && cut.out.contains("verdict"),
        "{cut:?}"
    );
}

/// Waits for `is_there`. Only a hang takes as long as this allows.
#[track_caller]
fn wait_until(what: &str, mut is_there: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_there() {
        assert!(start.elapsed() < Duration::from_secs(90), "never saw {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn one_signal_ends_a_wait_for_a_reader_and_a_reader_gets_the_report() {
    let folder = Folder::with_file("");
    assert!(Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    let start = |arguments: &str| {
        clockscope(&format!("--output pipe {arguments}")).current_dir(&folder.0).spawn().unwrap()
    };
    let mut waiting = Vec::new();
    // The signal comes after the measurement, and then during it.
    for (name, number, arguments) in
        [("TERM", libc::SIGTERM, CHECK), ("INT", libc::SIGINT, "check --duration 1h")]
    {
        let child = start(&format!("{arguments} --record {name}"));
        wait_for_observations(&folder.path(name));
        if arguments == CHECK {
            wait_until("a whole recording", || folder.run(&format!("check --replay {name}")).code == Some(0));
        }
        signal(&child, name);
        waiting.push((child, number));
    }
    for (mut child, number) in waiting {
        wait_until("the end", || child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().signal(), Some(number));
    }

    let child = start(CHECK);
    assert_eq!(std::io::read_to_string(File::open(folder.path("pipe")).unwrap()).unwrap(), run(CHECK).out);
    assert_eq!(Run::after(child).code, Some(0));
}

#[test]
fn a_report_to_hand_over_holds_no_path() {
    let folder = Folder::with_file("");
    fs::create_dir(folder.path("db7.corp")).unwrap();
    fs::write(folder.path("db7.corp/db7.toml"), SCENARIO).unwrap();
    for name in ["db7.corp/db7.corp.html", "db7.corp/db7.corp.md"] {
        folder.run(&format!("check --simulate db7.corp/db7.toml --record=db7.rec --force --output {name}"));
        let page = folder.read(name);
        assert!(page.contains("--output FILE") && !page.contains("db7"), "{page}");
    }
}

#[test]
fn a_file_with_one_form_refuses_other_formats() {
    for command in ["man", "completions bash", "scenarios hpet"] {
        run(&format!("{command} --json")).assert_refused(64, "has no json format");
        run(&format!("{command} --format csv")).assert_refused(64, "has no csv format");
    }
    assert_eq!(run("schema --json").out, run("schema").out);
}

#[test]
fn a_scenario_is_printed_under_every_name_that_simulates_it() {
    for name in ["kvm-clock", "kvm_clock", "KVM_Clock"] {
        assert_eq!(
            run(&format!("scenarios {name}")).out,
            include_str!("../../assets/scenarios/kvm-clock.toml")
        );
    }
}
