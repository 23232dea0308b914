//! What `--screen` and the lessons can open.

pub use crate::app::Screen;
use crate::app::base::heat_map::Reading;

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
        views.filter(|view| !view.in_detail || view.detail_name().is_some()).chain(
            [Reading::Latency, Reading::Estimate].map(|reading| Self {
                screen: Screen::Shift,
                in_detail: true,
                reading,
            }),
        )
    }

    fn detail_name(self) -> Option<&'static str> {
        match self.screen {
            Screen::Shift if self.reading == Reading::Latency => Some("latency"),
            Screen::Shift if self.reading == Reading::Estimate => Some("estimate"),
            screen => screen.detail_name(),
        }
    }

    pub fn name(self) -> String {
        match self.detail_name() {
            Some(name) if self.in_detail => name.into(),
            _ => self.screen.title().to_lowercase(),
        }
    }
}

/// A view's name, or the digit of its key.
impl std::str::FromStr for View {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wanted = text.trim().to_lowercase().replace([' ', '_'], "-");
        let is_wanted = |view: &Self| {
            view.name() == wanted || view.screen.digit().is_some_and(|digit| digit.to_string() == wanted)
        };
        Self::all().find(is_wanted).ok_or_else(|| {
            format!("choose from {}", Self::all().map(Self::name).collect::<Vec<_>>().join(", "))
        })
    }
}
