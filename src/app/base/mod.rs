//! What all subjects share: units for people, documents and their formats, charts and widgets.

pub mod canvas;
pub mod chart;
pub mod cpu_list;
pub mod document;
pub mod ending;
pub mod figure;
pub mod format;
pub mod gauges;
pub mod heat_map;
pub mod history;
pub mod html;
pub mod id;
pub mod markdown;
pub mod palette;
pub mod section;
pub mod show;
pub mod stepping;
pub mod stored;
pub mod sys;
pub mod terminal;
pub mod theme;
pub mod tick_unit;
pub mod time_reader;
pub mod vetting;
pub mod widgets;
pub mod words;
