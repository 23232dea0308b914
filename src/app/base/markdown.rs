//! Blocks as Markdown, to paste into a bug report.

use super::document::{Block, Emphasis, Phrase, Table};
use super::words::FindingText;
use crate::input::text;

pub fn render(blocks: &[Block]) -> String {
    let mut out = String::new();
    for (index, current) in blocks.iter().enumerate() {
        if index > 0 {
            // With only a blank line between them, two lists would become one.
            let is_after_list = matches!(blocks[index - 1], Block::Facts(_) | Block::Finding(_));
            out += if is_after_list && matches!(current, Block::Facts(_)) { "\n---\n\n" } else { "\n" };
        }
        out += &block(current);
    }
    out
}

fn block(block: &Block) -> String {
    match block {
        Block::Label(label) => format!("> **{}**\n", escaped(label)),
        Block::Verdict(verdict, sentence) => {
            format!("**{}** {}\n", verdict.name().to_uppercase(), escaped(sentence))
        }
        Block::Heading(title) => format!("### {}\n", escaped(title)),
        Block::Paragraph(text) => paragraph(text),
        Block::Facts(facts) => facts.iter().map(|(name, value)| fact(name, value)).collect(),
        Block::Table(found) => table(found),
        Block::Finding(found) => finding(found),
        Block::Verbatim(lines) | Block::Figure { as_text: lines, .. } => fenced("text", lines),
        Block::Title(title) => format!("# {}\n", escaped(title)),
        Block::Subheading(title) => format!("#### {}\n", escaped(title)),
        Block::Prose(phrases) => prose(phrases),
        Block::Code { language, lines } => fenced(language, lines),
    }
}

fn fact(name: &str, value: &str) -> String {
    let colon = if name.ends_with(['?', ':']) { "" } else { ":" };
    format!("- **{}{colon}** {}\n", escaped(name), escaped(value))
}

fn finding(finding: &FindingText) -> String {
    let parts: String = finding.parts().map(|(name, text)| fact(name, text)).collect();
    format!("### {} `{}`\n\n{parts}", finding.severity.name(), finding.id.name())
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let titles = table.columns.iter().map(|column| escaped(&column.0)).collect();
    let rules = table.columns.iter().map(|column| if column.1 { "---:" } else { "---" }.into()).collect();
    let rows = table.rows.iter().map(|row| row.iter().map(|cell| escaped(cell)).collect());
    [titles, rules].into_iter().chain(rows).map(line).collect()
}

fn fenced(language: &str, lines: &[String]) -> String {
    let body: String = lines.iter().map(|line| text::printable(line) + "\n").collect();
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{body}{fence}\n")
}

fn prose(phrases: &[Phrase]) -> String {
    let marked = |(index, Phrase { emphasis, text }): (usize, &Phrase)| {
        let inside = match emphasis {
            _ if text.trim().is_empty() => return " ".into(),
            Emphasis::Code if !text.contains('`') => format!("`{}`", text::printable(text).trim()),
            Emphasis::Strong => format!("**{}**", escaped(text)),
            _ if index == 0 => paragraph(text).trim_end().into(),
            _ => escaped(text),
        };
        let space = |is_there| if is_there { " " } else { "" };
        format!("{}{inside}{}", space(text.starts_with(' ')), space(text.ends_with(' ')))
    };
    phrases.iter().enumerate().map(marked).collect::<String>() + "\n"
}

/// At the start of a line, a dash or a number could open a list.
fn paragraph(text: &str) -> String {
    let mut line = escaped(text);
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    if line[digits..].starts_with(['-', '+', '.', ')']) {
        line.insert(digits, '\\');
    }
    line + "\n"
}

/// One line in which nothing is markup, a link or HTML.
fn escaped(text: &str) -> String {
    let clean = text::printable(text);
    let clean = clean.trim();
    let mut out = String::with_capacity(clean.len());
    for (at, c) in clean.char_indices() {
        let (before, after) = (&clean[..at], &clean[at + c.len_utf8()..]);
        let is_markup = match c {
            '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
            ':' => after.starts_with("//"),
            '.' => before.ends_with("www"),
            _ => "\\`*[]<>|#&~$".contains(c),
        };
        out.extend(is_markup.then_some('\\').into_iter().chain([c]));
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let table =
            Block::table(&["Name", ">N"], [vec!["a|b\n<i>[x](https://y) _z_ a_b".into(), "1".into()]]);
        assert_eq!(
            render(&[table, Block::Paragraph("1. # one".into())]),
            "| Name | N |\n| --- | ---: |\n| a\\|b \\<i\\>\\[x\\](https\\://y) \\_z\\_ a_b | 1 |\n\n1\\. \\# one\n"
        );
    }

    #[test]
    fn a_log_line_cannot_close_its_fence() {
        assert_eq!(render(&[Block::Verbatim(vec!["```".into()])]), "````text\n```\n````\n");
    }
}
