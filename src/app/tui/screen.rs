//! The screens, in the order of their keys.

use crate::app::diagnosis::chart::heat_map::Reading;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    Stalls,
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
        Self::Stalls,
        Self::Watch,
    ];

    /// The key that opens it.
    pub fn digit(self) -> usize {
        (self as usize + 1) % 10
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Overview => "Overview",
            Self::Shift => "Shift",
            Self::Monotonicity => "Monotonicity",
            Self::Calibration => "Calibration",
            Self::Conversion => "Conversion",
            Self::Cost => "Cost",
            Self::Host => "Host",
            Self::Cpi => "CPI",
            Self::Stalls => "Stalls",
            Self::Watch => "Watch",
        }
    }

    /// For a narrow terminal.
    pub fn short_title(self) -> &'static str {
        match self {
            Self::Monotonicity => "Mono",
            Self::Calibration => "Calib",
            Self::Conversion => "Conv",
            other => other.title(),
        }
    }
}

/// A screen or its detail, as `--screen` names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct View {
    pub screen: Screen,
    pub in_detail: bool,
    /// Of the heat map.
    pub reading: Reading,
}

impl View {
    /// Every screen, each followed by its detail if that has a name.
    pub fn all() -> impl Iterator<Item = Self> {
        let views = Screen::ALL.into_iter().flat_map(|screen| {
            [false, true].map(|in_detail| Self { screen, in_detail, reading: Reading::Shift })
        });
        views.filter(|view| !view.in_detail || view.detail_name().is_some()).chain([Self {
            screen: Screen::Shift,
            in_detail: true,
            reading: Reading::Latency,
        }])
    }

    fn detail_name(self) -> Option<&'static str> {
        match self.screen {
            Screen::Overview => Some("findings"),
            Screen::Shift if self.reading == Reading::Latency => Some("latency"),
            Screen::Shift => Some("heat-map"),
            Screen::Monotonicity => Some("fence-lab"),
            Screen::Conversion => Some("schemes"),
            Screen::Stalls => Some("metrics"),
            _ => None,
        }
    }

    pub fn name(self) -> String {
        self.detail_name().filter(|_| self.in_detail).unwrap_or(self.screen.title()).to_lowercase()
    }
}

/// A view's name, or the digit of its key.
impl std::str::FromStr for View {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wanted = text.trim().to_lowercase().replace([' ', '_'], "-");
        let is_wanted = |view: &Self| view.name() == wanted || view.screen.digit().to_string() == wanted;
        Self::all().find(is_wanted).ok_or_else(|| {
            format!("choose from {}", Self::all().map(Self::name).collect::<Vec<_>>().join(", "))
        })
    }
}
