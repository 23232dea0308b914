//! Anything that a report can draw.

use super::chart::{Chart, RangeChart};
use crate::app::base::heat_map::HeatMap;

#[derive(Clone, Debug, PartialEq)]
pub enum Figure {
    Chart(Chart),
    Ranges(RangeChart),
    HeatMap(HeatMap),
}
