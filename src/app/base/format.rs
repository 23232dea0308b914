//! The output formats. Each is one implementation of [`Renderer`], and each command lists those that it has.

use super::document::Block;
use super::figure::Figure;
use super::terminal::{self, Look};
use super::{html, markdown};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Html,
    Csv,
    Prometheus,
}

impl Format {
    pub const ALL: &[Self] =
        &[Self::Text, Self::Json, Self::Markdown, Self::Html, Self::Csv, Self::Prometheus];

    pub fn renderer(self) -> &'static dyn Renderer {
        match self {
            Self::Text => &Text,
            Self::Json => &Json,
            Self::Markdown => &Markdown,
            Self::Html => &Html,
            Self::Csv => &Csv,
            Self::Prometheus => &Prometheus,
        }
    }
}

/// What a command has to say, in the shapes that the formats are made from.
pub trait Content {
    /// For a person at the terminal.
    fn blocks(&self) -> Vec<Block>;

    /// For a person who was not there, and needs more context, such as the command line that was run.
    fn blocks_to_hand_over(&self, _command: &str) -> Vec<Block> {
        self.blocks()
    }

    /// For a page of its own.
    fn title(&self) -> String {
        "clockscope".into()
    }

    fn figures(&self) -> &[Figure] {
        &[]
    }

    /// Those that a page shows last.
    fn further_figures(&self) -> &[Figure] {
        &[]
    }

    fn json(&self) -> Option<String> {
        None
    }

    fn csv(&self) -> Option<String> {
        None
    }

    /// `written_at` is in seconds since 1970.
    fn metrics(&self, _written_at: i64) -> Option<String> {
        None
    }
}

impl Content for Vec<Block> {
    fn blocks(&self) -> Vec<Block> {
        self.clone()
    }
}

/// The circumstances in which something is written.
#[derive(Clone, Copy, Debug)]
pub struct RenderOptions<'a> {
    pub look: Look,
    /// The command line that was run.
    pub command: &'a str,
    /// Seconds since 1970.
    pub written_at: i64,
}

impl RenderOptions<'_> {
    fn in_charset(self, text: String) -> String {
        if self.look.ascii { terminal::ascii(&text) } else { text }
    }
}

pub trait Renderer {
    /// The ending of a file's name that asks for this format.
    fn file_ending(&self) -> &'static str;

    /// `None` if the content lacks the shape that this format needs.
    fn render(&self, content: &dyn Content, options: RenderOptions) -> Option<String>;
}

struct Text;

impl Renderer for Text {
    fn file_ending(&self) -> &'static str {
        "txt"
    }

    fn render(&self, content: &dyn Content, options: RenderOptions) -> Option<String> {
        Some(options.look.render(&content.blocks()))
    }
}

struct Json;

impl Renderer for Json {
    fn file_ending(&self) -> &'static str {
        "json"
    }

    fn render(&self, content: &dyn Content, _: RenderOptions) -> Option<String> {
        content.json()
    }
}

struct Markdown;

impl Renderer for Markdown {
    fn file_ending(&self) -> &'static str {
        "md"
    }

    fn render(&self, content: &dyn Content, options: RenderOptions) -> Option<String> {
        Some(options.in_charset(markdown::render(&content.blocks_to_hand_over(options.command))))
    }
}

struct Html;

impl Renderer for Html {
    fn file_ending(&self) -> &'static str {
        "html"
    }

    fn render(&self, content: &dyn Content, options: RenderOptions) -> Option<String> {
        let blocks = content.blocks_to_hand_over(options.command);
        let page = html::render(&content.title(), &blocks, content.figures(), content.further_figures());
        Some(if options.look.ascii { html::in_ascii(&page) } else { page })
    }
}

struct Csv;

impl Renderer for Csv {
    fn file_ending(&self) -> &'static str {
        "csv"
    }

    fn render(&self, content: &dyn Content, options: RenderOptions) -> Option<String> {
        content.csv().map(|text| options.in_charset(text))
    }
}

struct Prometheus;

impl Renderer for Prometheus {
    fn file_ending(&self) -> &'static str {
        "prom"
    }

    fn render(&self, content: &dyn Content, options: RenderOptions) -> Option<String> {
        content.metrics(options.written_at)
    }
}
