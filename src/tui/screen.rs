//! The screens, in the order of their keys.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Screen {
    #[default]
    Overview,
    Shift,
    Monotonicity,
    Calibration,
    Conversion,
    Cost,
    Host,
    Cpi,
    Metrics,
    Watch,
}

impl Screen {
    pub const ALL: [Self; 10] = [
        Self::Overview,
        Self::Shift,
        Self::Monotonicity,
        Self::Calibration,
        Self::Conversion,
        Self::Cost,
        Self::Host,
        Self::Cpi,
        Self::Metrics,
        Self::Watch,
    ];
}
