//! Figures whose content stands in the lesson's file.

use serde::Deserialize;

use super::drawing::{Drawing, Picture, Source, bar, ranges};
use crate::app::base::chart::{Axis, Role, span};
use crate::app::base::{document, show};
use crate::input::text::{printable, shortened};

/// More rows or columns than this make no figure that a page can show.
const MOST_ROWS: usize = 100;
/// Characters. No terminal shows more of one cell or name.
const LONGEST_CELL: usize = 200;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    title: String,
    rows: Rows,
    #[serde(default)]
    caption: String,
}

/// The first row holds the titles of the columns.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<Vec<String>>")]
struct Rows(document::Table);

impl TryFrom<Vec<Vec<String>>> for Rows {
    type Error = String;

    fn try_from(written: Vec<Vec<String>>) -> Result<Self, String> {
        let columns = written.first().map_or(0, Vec::len);
        if !(2..=MOST_ROWS).contains(&written.len()) || !(1..=MOST_ROWS).contains(&columns) {
            return Err(format!(
                "a table needs a row of titles and a row of cells, and at most {MOST_ROWS} rows or columns"
            ));
        }
        if let Some((row, number)) = written.iter().zip(1..).find(|(row, _)| row.len() != columns) {
            return Err(format!(
                "row {number} has {}, but the first has {columns}",
                show::counted(row.len() as u64, "cell")
            ));
        }
        let clean =
            |row: &Vec<String>| row.iter().map(|cell| shortened(cell, LONGEST_CELL)).collect::<Vec<_>>();
        let titles = clean(&written[0]);
        let titles: Vec<&str> = titles.iter().map(String::as_str).collect();
        Ok(Self(document::Table::new(&titles, written[1..].iter().map(clean))))
    }
}

impl Table {
    pub fn draw(&self) -> Drawing {
        Drawing {
            source: Source::Written,
            title: printable(&self.title),
            picture: Picture::Table(self.rows.0.clone()),
            outcome: self.caption.clone(),
            key: "The table sums up the words above it. Its first row says what each column holds.",
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bars {
    title: String,
    unit: String,
    bars: NamedLengths,
    #[serde(default)]
    caption: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<(String, f64)>")]
struct NamedLengths(Vec<(String, f64)>);

impl TryFrom<Vec<(String, f64)>> for NamedLengths {
    type Error = String;

    fn try_from(bars: Vec<(String, f64)>) -> Result<Self, String> {
        /// Beyond this, an axis has no round numbers to show.
        const LONGEST: f64 = 1e15;
        match (1..=MOST_ROWS).contains(&bars.len()) && bars.iter().all(|(_, length)| length.abs() < LONGEST) {
            true => Ok(Self(bars)),
            false => Err(format!("there must be 1 to {MOST_ROWS} bars, each of a length below {LONGEST:e}")),
        }
    }
}

impl Bars {
    pub fn draw(&self) -> Drawing {
        let (unit, lengths) = (shortened(&self.unit, LONGEST_CELL), &self.bars.0);
        let reach = span(lengths.iter().map(|(_, length)| *length).chain([0.0])).unwrap_or_default();
        let rows = lengths.iter().map(|(name, length)| {
            bar(
                shortened(name, LONGEST_CELL),
                *length,
                Role::Data,
                format!("{} {unit}", show::number(*length)),
            )
        });
        Drawing {
            source: Source::Written,
            title: printable(&self.title),
            picture: ranges(Axis::linear(reach, show::number).named(&unit), rows, Vec::new()),
            outcome: self.caption.clone(),
            key: "Each bar is as long as the number at its right, which the lesson's author gave.",
        }
    }
}
