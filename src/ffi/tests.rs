//! tests/library/c_interface.rs uses the interface from C.

use std::collections::BTreeSet;
use std::ffi::CStr;

use super::outcome::*;
use super::*;

fn c_type(rust: &str) -> String {
    if let Some((qualifier, target)) = rust.split_once(' ') {
        return format!("{} {} *", if qualifier == "*const" { "const" } else { "" }, c_type(target));
    }
    match rust {
        "i64" => "int64_t".into(),
        "u64" | "u32" => format!("uint{}_t", &rust[1..]),
        "f64" => "double".into(),
        "usize" => "size_t".into(),
        "bool" | "c_int" | "c_char" => rust.trim_start_matches("c_").into(),
        name => format!("struct {name}"),
    }
}

/// Fields or parameters.
fn c_list(rust: &str) -> Vec<String> {
    let items = rust.split(',').filter_map(|item| item.trim().trim_start_matches("pub ").split_once(": "));
    items.map(|(name, of)| format!("{} {name}", c_type(of))).collect()
}

fn between<'a>(text: &'a str, start: &str, end: char) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).map(move |rest| rest.split(end).next().unwrap())
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn the_header_declares_just_what_the_code_defines() {
    let rust = concat!(include_str!("mod.rs"), include_str!("outcome.rs"));
    let constants =
        between(rust, "pub const ", ';').map(|line| format!("#define {}", line.replace(": c_int =", "")));
    let structs = between(rust, "#[repr(C)]\npub struct ", '}').map(|item| {
        let (name, fields) = item.split_once('{').unwrap();
        format!("struct {name} {{ {}; }};", c_list(fields).join(";"))
    });
    let functions = between(rust, "extern \"C\" fn ", '{').map(|item| {
        let ((name, _), (_, result)) = (item.split_once('(').unwrap(), item.split_once("-> ").unwrap());
        let parameters = c_list(between(item, "(", ')').next().unwrap()).join(",");
        format!(
            "{} {name}({});",
            c_type(result.trim()),
            if parameters.is_empty() { "void" } else { &parameters }
        )
    });
    let defined: BTreeSet<_> =
        constants.chain(structs).chain(functions).map(|item| without_spaces(&item)).collect();

    let header = include_str!("../../assets/include/clockscope.h");
    let code = header
        .split("/*")
        .map(|part| part.split_once("*/").map_or(part, |(_, code)| code))
        .collect::<String>();
    let (mut declared, mut item) = (BTreeSet::new(), String::new());
    for line in code
        .lines()
        .skip_while(|line| *line != "#endif")
        .skip(1)
        .take_while(|line| !line.starts_with("#ifdef"))
    {
        item += line;
        if line.starts_with("#define") || (line.trim_end().ends_with(");") || line == "};") {
            declared.insert(without_spaces(&std::mem::take(&mut item)));
        }
    }
    assert!(defined.contains("int64_tclockscope_now_ns(void);"), "{defined:?}");
    assert_eq!(declared.symmetric_difference(&defined).collect::<Vec<_>>(), [""; 0]);
}

/// The code, the result, and the message in a buffer of `size`.
fn answered(size: usize, work: fn() -> Result<(u8, String), Refusal>) -> (c_int, u8, String) {
    let (mut result, mut message) = (0, [b'#'; 100]);
    // SAFETY: both pointers are to live variables, and no `size` here is over 100.
    let code = unsafe { answer(&raw mut result, message.as_mut_ptr().cast(), size, work) };
    assert_eq!(message[size], b'#');
    (
        code,
        result,
        CStr::from_bytes_until_nul(&message).map_or("unwritten", |text| text.to_str().unwrap()).into(),
    )
}

#[test]
fn a_message_is_cut_between_characters_and_a_panic_becomes_a_code() {
    let succeed = || Ok((7, "5 µs".into()));
    let cut = [0, 1, 4, 6].map(|size| answered(size, succeed));
    assert_eq!(cut, ["unwritten", "", "5 ", "5 µs"].map(|text| (CLOCKSCOPE_OK, 7, text.into())));
    assert_eq!(answered(9, || Err(Refusal::invalid(&"no"))), (CLOCKSCOPE_INVALID, 0, "no".into()));
    assert_eq!(answered(8, || panic!("planted")), (CLOCKSCOPE_INTERNAL, 0, "a fault".into()));
}
