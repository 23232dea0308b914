//! Blocks as plain text, with colour if wanted.

use anstyle::{Ansi256Color, AnsiColor, Style};
use textwrap::core::Fragment;
use textwrap::wrap_algorithms::wrap_first_fit;
use unicode_width::UnicodeWidthStr;

use super::document::{Block, Emphasis, Phrase, Table};
use super::id::{Severity, Verdict};
use super::words::FindingText;
use crate::input::text;

/// Columns: the width that every terminal and bug tracker shows whole.
const WIDTH: usize = 80;
const BOLD: Style = Style::new().bold();
/// The palette's yellow is lost on a light background.
const AMBER: Ansi256Color = Ansi256Color(136);

#[derive(Clone, Copy, Debug, Default)]
pub struct Look {
    pub colour: bool,
    pub ascii: bool,
}

impl Look {
    pub fn render(self, blocks: &[Block]) -> String {
        let mut out = String::new();
        for (index, block) in blocks.iter().enumerate() {
            if index > 0
                && !matches!(blocks[index - 1], Block::Label(_) | Block::Heading(_) | Block::Subheading(_))
            {
                out.push('\n');
            }
            match block {
                Block::Label(label) => out.extend(
                    wrap(&self.clean(label), WIDTH)
                        .iter()
                        .map(|line| self.paint(line, AnsiColor::Magenta.on_default().bold()) + "\n"),
                ),
                Block::Verdict(verdict, sentence) => {
                    let word = verdict.name().to_uppercase();
                    out += &self.hanging(&word, colour_of(*verdict), word.len() + 2, sentence);
                }
                Block::Heading(title) => out += &self.hanging(title, BOLD, 0, ""),
                Block::Paragraph(text) => out += &self.hanging("", Style::new(), 0, text),
                Block::Facts(facts) => {
                    let indent = facts.iter().map(|fact| self.clean(&fact.0).width()).max().unwrap_or(0) + 2;
                    out.extend(facts.iter().map(|(name, value)| self.hanging(name, BOLD, indent, value)));
                }
                Block::Table(table) => out += &self.table(table),
                Block::Finding(finding) => out += &self.finding(finding),
                Block::Verbatim(lines) | Block::Figure { as_text: lines, .. } => {
                    out.extend(lines.iter().map(|line| self.clean(line) + "\n"))
                }
                Block::Title(title) => out += &self.underlined(title, "="),
                Block::Subheading(title) => out += &self.underlined(title, "-"),
                Block::Prose(phrases) => out += &self.prose(phrases),
                Block::Code { lines, .. } => out.extend(
                    lines.iter().map(|line| format!("    {}", self.clean(line)).trim_end().to_owned() + "\n"),
                ),
            }
        }
        out
    }

    /// In capitals, and in its verdict's colour if it has one.
    pub fn severity(self, severity: Severity) -> String {
        let style = if severity == Severity::Info { Style::new() } else { colour_of(severity.verdict()) };
        self.paint(&severity.name().to_uppercase(), style)
    }

    pub fn clean(self, text: &str) -> String {
        let text = text::printable(text);
        if self.ascii { ascii(&text) } else { text }
    }

    fn paint(self, text: &str, style: Style) -> String {
        if self.colour { format!("{style}{text}{style:#}") } else { text.into() }
    }

    /// A painted name, and text that wraps beside it.
    fn hanging(self, name: &str, style: Style, indent: usize, text: &str) -> String {
        let name = self.clean(name);
        let lines = wrap(&self.clean(text), WIDTH.saturating_sub(indent).max(30));
        let first =
            format!("{}{}", self.paint(&name, style), " ".repeat(indent.saturating_sub(name.width())));
        format!("{first}{}", lines.join(&format!("\n{}", " ".repeat(indent)))).trim_end().to_owned() + "\n"
    }

    fn underlined(self, title: &str, sign: &str) -> String {
        self.hanging(title, BOLD, 0, "") + &sign.repeat(self.clean(title).width()) + "\n"
    }

    /// Emphasis is marked as in plain mail, so that it survives in a file.
    fn prose(self, phrases: &[Phrase]) -> String {
        let marked = phrases.iter().map(|Phrase { emphasis, text }| match emphasis {
            Emphasis::Plain => text.clone(),
            Emphasis::Strong => format!("*{text}*"),
            Emphasis::Code => format!("`{text}`"),
        });
        self.hanging("", Style::new(), 0, &marked.collect::<String>())
    }

    fn finding(self, finding: &FindingText) -> String {
        let title = format!("{} {}", finding.severity.name(), finding.id.name());
        let parts =
            finding.parts().map(|(name, text)| self.hanging(&format!("  {name}"), Style::new(), 12, text));
        [self.hanging(&title, colour_of(finding.severity.verdict()), 0, "")]
            .into_iter()
            .chain(parts)
            .collect()
    }

    fn table(self, table: &Table) -> String {
        let titles = table.columns.iter().map(|column| self.clean(&column.0)).collect();
        let rows: Vec<Vec<String>> = [titles]
            .into_iter()
            .chain(table.rows.iter().map(|row| row.iter().map(|cell| self.clean(cell)).collect()))
            .collect();
        let mut widths: Vec<_> = (0..table.columns.len())
            .map(|column| rows.iter().filter_map(|row| Some(row.get(column)?.width())).max().unwrap_or(0))
            .collect();
        let gap = if widths.iter().map(|width| width + 2).sum::<usize>() > WIDTH + 2 { " " } else { "  " };
        let excess =
            (widths.iter().map(|width| width + gap.len()).sum::<usize>() - gap.len()).saturating_sub(WIDTH);
        let rows = fold_first_column(rows, &mut widths[0], excess);
        let line = |(index, row): (usize, &Vec<String>)| {
            let cells = row.iter().zip(&widths).zip(&table.columns).map(|((cell, width), (_, is_number))| {
                let padding = " ".repeat(width - cell.width());
                if *is_number { padding + cell } else { cell.clone() + &padding }
            });
            self.paint(
                cells.collect::<Vec<_>>().join(gap).trim_end(),
                if index == 0 { BOLD } else { Style::new() },
            ) + "\n"
        };
        rows.iter().enumerate().map(line).collect()
    }
}

/// Narrows a wide first column by up to `excess`, and carries its longer cells on in rows of their own.
fn fold_first_column(rows: Vec<Vec<String>>, width: &mut usize, excess: usize) -> Vec<Vec<String>> {
    const NARROWEST: usize = 24;
    let wanted = width.saturating_sub(excess).max(NARROWEST);
    if wanted >= *width {
        return rows;
    }
    let fold = |mut row: Vec<String>| {
        let mut lines = wrap(&row[0], wanted).into_iter();
        row[0] = lines.next().unwrap_or_default();
        [row].into_iter().chain(lines.map(|line| vec![line]))
    };
    let folded: Vec<_> = rows.into_iter().flat_map(fold).collect();
    *width = folded.iter().map(|row| row[0].width()).max().unwrap_or(0);
    folded
}

fn colour_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => AnsiColor::Green.on_default().bold(),
        Verdict::Warn | Verdict::Inconclusive => AMBER.on_default().bold(),
        Verdict::Fail => AnsiColor::Red.on_default().bold(),
    }
}

/// For terminals and logs that show nothing else.
pub fn ascii(text: &str) -> String {
    text.replace('±', "+/-")
        .replace('µ', "u")
        .replace('→', "->")
        .replace('·', "-")
        .replace(|c: char| !c.is_ascii(), "?")
}

/// Breaks at spaces. A word that is too long gets a line of its own, so that paths can be copied.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let words: Vec<_> = text.split_whitespace().collect();
    fill_lines(&words, width, |word| word.width()).iter().map(|line| line.join(" ")).collect()
}

/// Shares `words` among lines of `width` columns, with one column between two words.
pub fn fill_lines<T>(words: &[T], width: usize, width_of: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let widths: Vec<_> = words.iter().map(|word| WordWidth(width_of(word))).collect();
    let mut rest = words;
    let lines = wrap_first_fit(&widths, &[width as f64]).into_iter().filter(|line| !line.is_empty());
    lines.filter_map(|line| rest.split_off(..line.len())).collect()
}

#[derive(Debug)]
struct WordWidth(usize);

impl Fragment for WordWidth {
    fn width(&self) -> f64 {
        self.0 as f64
    }

    fn whitespace_width(&self) -> f64 {
        1.0
    }

    fn penalty_width(&self) -> f64 {
        0.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_table_folds_its_first_column() {
        let name = "A processor with a very long name @ 2.00GHz (simulated)";
        let text = Look::default()
            .render(&[Block::table(&["Model", ">Figure"], [vec![name.into(), "9".repeat(40)]])]);
        assert!(text.lines().all(|line| line.width() <= WIDTH), "{text}");
        assert!(name.split(' ').all(|word| text.contains(word)));
    }
}
