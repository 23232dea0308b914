//! A report as one web page, with no script and nothing to fetch.
//!
//! `maud` escapes all that is put into the page, so text from outside stays text.

pub mod svg;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::document::{Block, Emphasis, Phrase, Table};
use super::figure::Figure;
use super::words::FindingText;
use crate::input::text::printable;

const STYLE: &str = include_str!("../../../../assets/report.css");
/// Has the browser refuse every script and every request, even for an icon.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// The figures stand before the first heading, and so after the verdict and the findings. Further ones stand last.
pub fn render(title: &str, blocks: &[Block], figures: &[Figure], further: &[Figure]) -> String {
    let first_heading = blocks.iter().position(|block| matches!(block, Block::Heading(_)));
    let (results, context) = blocks.split_at(first_heading.unwrap_or(blocks.len()));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (printable(title)) }
                style { "\n" (PreEscaped(STYLE)) }
            }
            body {
                h1 { (printable(title)) }
                @for current in results { "\n" (block(current)) }
                @if !figures.is_empty() {
                    h2 { "Evidence" }
                    div.figures { @for figure in figures { "\n" (svg::figure(figure)) } }
                }
                @for current in context { "\n" (block(current)) }
                @if !further.is_empty() {
                    h2 { "More charts" }
                    div.figures { @for figure in further { "\n" (svg::figure(figure)) } }
                }
            }
        }
    };
    page.into_string() + "\n"
}

/// The same page in ASCII. Nothing is lost, since a page can name any character by its number.
pub fn in_ascii(page: &str) -> String {
    page.chars().map(|c| if c.is_ascii() { c.into() } else { format!("&#{};", u32::from(c)) }).collect()
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Label(label) => p.label { (printable(label)) },
            Block::Verdict(verdict, sentence) => p.verdict.(verdict.name()) {
                strong { (verdict.name().to_uppercase()) } " " span { (printable(sentence)) }
            },
            Block::Heading(title) => h2 { (printable(title)) },
            Block::Paragraph(text) => p { (printable(text)) },
            Block::Facts(all) => (facts(all.iter().map(|(name, value)| (name.as_str(), value.as_str())))),
            Block::Table(found) => (table(found)),
            Block::Finding(found) => (finding(found)),
            Block::Verbatim(lines) | Block::Code { lines, .. } => pre { @for line in lines { (printable(line)) "\n" } },
            // The page has it already.
            Block::Title(_) => {},
            Block::Subheading(title) => h3.subheading { (printable(title)) },
            Block::Prose(phrases) => p.prose {
                @for Phrase { emphasis, text } in phrases {
                    @match emphasis {
                        Emphasis::Plain => (printable(text)),
                        Emphasis::Strong => strong { (printable(text)) },
                        Emphasis::Code => code { (printable(text)) },
                    }
                }
            },
            Block::Figure { figure, .. } => div.prose { (svg::figure(figure)) },
        }
    }
}

fn facts<'a>(facts: impl Iterator<Item = (&'a str, &'a str)>) -> Markup {
    html! { dl { @for (name, value) in facts { dt { (printable(name)) } dd { (printable(value)) } } } }
}

fn finding(finding: &FindingText) -> Markup {
    html! {
        section.finding.(finding.severity.name()) {
            h3 { strong { (finding.severity.name()) } " " (finding.id.name()) }
            (facts(finding.parts().map(|(name, text)| (name as &str, text))))
        }
    }
}

fn table(table: &Table) -> Markup {
    html! {
        div.table { table {
            thead { tr { @for (title, is_number) in &table.columns { th class=[is_number.then_some("number")] { (printable(title)) } } } }
            tbody {
                @for row in &table.rows {
                    tr {
                        @for (cell, (_, is_number)) in row.iter().zip(&table.columns) {
                            td class=[is_number.then_some("number")] { (printable(cell)) }
                        }
                    }
                }
            }
        } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::base::chart::{Axis, Chart, Point, Role};
    use crate::app::base::id::Verdict;

    #[test]
    fn markup_stays_text_wherever_it_stands() {
        let markup = || "</title></pre></svg><b title=\"x\">&amp;\u{1b}".to_owned();
        let blocks = [
            Block::Label(markup()),
            Block::Verdict(Verdict::Pass, markup()),
            Block::Heading(markup()),
            Block::Paragraph(markup()),
            Block::Facts(vec![(markup(), markup())]),
            Block::table(&[&markup()], [vec![markup()]]),
            Block::Verbatim(vec![markup()]),
        ];
        let axis = || Axis::linear((0.0, 1.0), |_| markup()).named(markup());
        let mut chart = Chart::new(markup(), axis(), axis());
        chart.label(Role::Data, Point { x: 0.0, y: 0.0 }, markup());
        chart.explain(Role::Data, markup());
        let page = render(&markup(), &blocks, &[Figure::Chart(chart)], &[]);
        assert!(!page.contains("<b ") && !page.contains('\u{1b}'), "{page}");
        assert_eq!(["</title>", "</pre>", "</svg>"].map(|tag| page.matches(tag).count()), [1; 3]);
        assert!(page.contains("&lt;b title=&quot;x&quot;&gt;&amp;amp;"));
    }
}
