//! The rules of docs/development.md on which file may import which, and on feature gates.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

/// Lowest first. A folder imports only from its own layer and those below. Any other folder of `app` is a subject.
const LAYERS: [&[&str]; 5] = [
    &["counter"],
    &["clock", "metrics", "input", "stored", "ffi"],
    // `app` is app/mod.rs, which holds only names.
    &["app", "base"],
    &["run", SUBJECT],
    // The lessons are played on the explorer's screens, and a fleet is made of reports.
    &["report", "tui", "cli", "lessons", "fleet"],
];
const SUBJECT: &str = "a subject";
/// The parts of a subject that may use the frames.
const FRONT_ENDS: [&str; 2] = ["command", "screen"];
const MOST_APP_GATES: usize = 20;

/// A path from the crate's root, such as `["app", "run", "gaps", "Gap"]`.
type ItemPath = Vec<String>;

#[derive(Default)]
struct Module {
    /// Every path that its code names.
    named: Vec<ItemPath>,
    /// The paths that it passes on with `pub use`.
    reexported: Vec<ItemPath>,
    code: String,
}

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn tokens(code: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = code.trim_start();
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let length = if rest.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}

/// Reads a path or a tree of them, as in `a::{b, c::d}`, and moves `tokens` past it.
fn read_tree(tokens: &mut &[&str], mut path: ItemPath, found: &mut Vec<ItemPath>) {
    while let [token, rest @ ..] = *tokens {
        *tokens = rest;
        match *token {
            "{" => {
                while !tokens.is_empty() && tokens[0] != "}" {
                    read_tree(tokens, path.clone(), found);
                    *tokens =
                        &tokens[tokens.iter().position(|&next| next == "," || next == "}").unwrap_or(0)..];
                    *tokens = tokens.strip_prefix(&[","]).unwrap_or(tokens);
                }
                *tokens = tokens.strip_prefix(&["}"]).unwrap_or(tokens);
                return;
            }
            "crate" => path.clear(),
            "super" => _ = path.pop(),
            "self" => {}
            name => path.push(name.into()),
        }
        let Some(rest) = tokens.strip_prefix(&["::"]) else { break };
        *tokens = rest;
    }
    found.push(path);
}

fn parse(own_path: &ItemPath, text: &str) -> Module {
    let without_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = without_tests.split("#[cfg(test)]\npub mod tests {").next().unwrap().lines();
    let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
    let (all, mut module) = (tokens(&code), Module::default());
    let is_child = |name: &str| code.contains(&format!("mod {name};"));
    let mut rest = &all[..];
    while let [before_last, last, start, next, ..] = rest {
        if *next == "::" && *last != "::" && (["crate", "super", "self"].contains(start) || is_child(start)) {
            let is_reexport = *last == "use" && ["pub", ")"].contains(before_last);
            let found = if is_reexport { &mut module.reexported } else { &mut module.named };
            read_tree(&mut &rest[2..], own_path.clone(), found);
        }
        rest = &rest[1..];
    }
    Module { code, ..module }
}

fn read_modules(folder: &Path, path: &ItemPath, modules: &mut BTreeMap<ItemPath, Module>) {
    for file in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let own_path = if name == "mod" { path.clone() } else { [&path[..], &[name.to_owned()]].concat() };
        if ["tests", "snapshots", "lib", "main"].contains(&name) {
        } else if file.is_dir() {
            read_modules(&file, &own_path, modules);
        } else if file.extension().is_some_and(|ending| ending == "rs") {
            let text = std::fs::read_to_string(&file).unwrap();
            modules.insert(own_path.clone(), parse(&own_path, &format!("; ; {text}")));
        }
    }
}

/// The module whose file defines an item.
fn home_of(item: &[String], modules: &BTreeMap<ItemPath, Module>) -> Option<ItemPath> {
    let length = (1..=item.len()).rev().find(|&length| modules.contains_key(&item[..length]))?;
    let (path, Some(name)) = (&item[..length], item.get(length)) else { return Some(item.to_vec()) };
    let defines_it = |home: &ItemPath| {
        tokens(&modules[home].code)
            .windows(2)
            .any(|pair| ["struct", "enum", "fn", "const", "type"].contains(&pair[0]) && pair[1] == name)
    };
    let passed_on = modules[path]
        .reexported
        .iter()
        .chain(&modules[path].named)
        .filter(|source| &source[..] != item)
        .find_map(|source| match source.last()?.as_str() {
            "*" => Some(source[..source.len() - 1].to_vec())
                .filter(|home| modules.contains_key(home) && defines_it(home)),
            last => (last == name).then(|| home_of(source, modules))?,
        });
    passed_on.or(Some(path.to_vec()))
}

/// For each file's module, the modules that it imports from.
fn imports() -> BTreeMap<ItemPath, BTreeSet<ItemPath>> {
    let mut modules = BTreeMap::new();
    read_modules(&src(), &Vec::new(), &mut modules);
    let homes = |path: &ItemPath, module: &Module| {
        module.named.iter().filter_map(|item| home_of(item, &modules)).filter(|home| home != path).collect()
    };
    let imports: BTreeMap<_, BTreeSet<_>> =
        modules.iter().map(|(path, module)| (path.clone(), homes(path, module))).collect();
    let path = |text: &str| text.split("::").map(str::to_owned).collect::<Vec<_>>();
    assert!(
        imports[&path("app::run::gaps")].contains(&path("counter::cpu_set")),
        "imports are not being read"
    );
    imports
}

/// The shortest chain of imports from a module back to itself, if there is one.
fn circle_through(start: &ItemPath, imports: &BTreeMap<ItemPath, BTreeSet<ItemPath>>) -> Option<String> {
    let (mut waiting, mut seen) = (VecDeque::from([(start, start.join("::"))]), BTreeSet::new());
    while let Some((module, chain)) = waiting.pop_front() {
        for next in imports[module].iter().filter(|&next| seen.insert(next)) {
            let chain = format!("{chain} > {}", next.join("::"));
            if next == start {
                return Some(chain);
            }
            waiting.push_back((next, chain));
        }
    }
    None
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let imports = imports();
    let circles: Vec<_> = imports.keys().filter_map(|module| circle_through(module, &imports)).collect();
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}

fn layer_of(path: &ItemPath) -> usize {
    let position = |folder: &str| LAYERS.iter().position(|layer| layer.contains(&folder));
    let layer = match &path[..] {
        [app, folder, ..] if app == "app" => position(folder).or(position(SUBJECT)),
        _ => position(&path[0]),
    };
    layer.unwrap_or_else(|| panic!("`{}` has no layer", path[0]))
}

fn is_front_end_of_subject(path: &ItemPath) -> bool {
    LAYERS[layer_of(path)].contains(&SUBJECT)
        && path[1] != "run"
        && path.get(2).is_some_and(|part| FRONT_ENDS.contains(&part.as_str()))
}

#[test]
fn no_module_imports_from_a_layer_above_its_own() {
    // A subject's command and screen belong with the frames, so nothing lower may import them either.
    let layer =
        |path: &ItemPath| if is_front_end_of_subject(path) { LAYERS.len() - 1 } else { layer_of(path) };
    let mut upwards = Vec::new();
    for (path, imported) in imports() {
        let above = imported.iter().filter(|other| layer(other) > layer(&path));
        upwards.extend(above.map(|other| (path.join("::"), other.join("::"))));
    }
    assert!(upwards.is_empty(), "{upwards:#?}");
}

/// The lines of a folder's files, tests included, that hold this text outside a comment.
fn gates(path: &Path, text: &str) -> Vec<String> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| gates(&entry.unwrap().path(), text)).collect();
    }
    if path.extension().is_none_or(|ending| ending != "rs") {
        return Vec::new();
    }
    let code = std::fs::read_to_string(path).unwrap();
    let found = code.lines().filter(|line| !line.trim_start().starts_with("//") && line.contains(text));
    found.map(|line| format!("{}: {line}", path.display())).collect()
}

#[test]
fn the_core_is_the_same_in_every_build() {
    assert_eq!(gates(&src().join("counter"), "feature = \""), [""; 0]);
}

#[test]
fn the_program_is_gated_in_few_places_and_never_in_the_clock() {
    let gate = "feature = \"app\"";
    assert_eq!(gates(&src().join("clock"), gate), [""; 0]);
    let all = gates(&src(), gate);
    assert!((1..=MOST_APP_GATES).contains(&all.len()), "{all:#?}");
}
