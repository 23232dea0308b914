//! The two rows above every screen: what is measured and for how long, and the tabs.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::state::{Action, Screen, State};
use super::surface::Surface;
use crate::app::base::id::Severity;
use crate::app::base::{show, theme, widgets};
use crate::app::run::planting;
use crate::app::run::settings::SourceKind;
use crate::counter::units::{MINUTE, Nanos, SECOND};

/// One for each frame, in turn, so that a view that waits for a snapshot is not taken for a hung one.
const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];
/// From this width on, the header has room for the time of day and the probes' load.
const WIDTH_FOR_EVERYTHING: u16 = 110;
/// A long name that must be cut keeps this many letters at first, as in `Over`.
const SHORT_TAB: usize = 4;

pub fn source_badge(state: &State) -> Span<'static> {
    let provenance = &state.snapshot.provenance;
    let (word, style) = match provenance.origin() {
        SourceKind::Live if provenance.replayed => (String::new(), theme::ARTIFICIAL),
        SourceKind::Live => ("LIVE ".into(), theme::DATA),
        origin => (origin.name().to_uppercase() + " ", theme::ARTIFICIAL),
    };
    Span::styled(format!(" {}{word}", if provenance.replayed { "REPLAY " } else { "" }), theme::badge(style))
}

/// `12.5 s` at first, and then `1:02:03`, so that the seconds are always seen to pass.
fn run_length(nanos: Nanos) -> String {
    let seconds = nanos / SECOND;
    match nanos {
        ..MINUTE => format!("{:.1} s", nanos as f64 / SECOND as f64),
        _ => format!("{}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60),
    }
}

fn status(state: &State, width: u16) -> Line<'static> {
    let (snapshot, is_wide) = (&state.snapshot, width >= WIDTH_FOR_EVERYTHING);
    let count = |severity: Severity| {
        let count = snapshot.findings.iter().filter(|finding| finding.severity() == severity).count();
        let is_shown = count > 0 && !state.is_warming_up() && state.course.is_none();
        is_shown.then(|| Span::styled(format!("{count} {}", severity.name()), theme::of_severity(severity)))
    };
    let halted = |is_so: bool, word| is_so.then(|| Span::styled(word, theme::STRONG.patch(theme::DOUBTFUL)));
    let faint = |text| Span::styled(text, theme::FAINT);
    let load = state.load.filter(|_| is_wide && !state.is_paused);
    let date = snapshot
        .date_at(snapshot.now)
        .filter(|_| is_wide)
        .and_then(|nanos| jiff::Timestamp::from_nanosecond(nanos.into()).ok());
    let time_of_day = date.map(|date| date.strftime("%H:%M:%S UTC").to_string());
    let parts = [Severity::Fail, Severity::Inconclusive, Severity::Warn, Severity::Info]
        .map(count)
        .into_iter()
        .chain([
            load.map(|load| faint(format!("probes {:.0}%", load * 100.0))),
            (state.speed_exponent != 0)
                .then(|| faint(format!("×{}", show::number(2_f64.powi(state.speed_exponent))))),
            halted(state.frozen.is_some(), "FROZEN"),
            halted(state.is_paused, "PAUSED"),
            halted(state.has_ended, "END"),
            time_of_day.map(faint),
            Some(Span::raw(run_length(snapshot.now))),
            state
                .is_running()
                .then(|| Span::styled(SPINNER[state.frames % SPINNER.len()].to_string(), theme::DATA)),
        ]);
    parts.flatten().flat_map(|part| [part, " ".into()]).collect()
}

fn machine(state: &State) -> String {
    let (snapshot, provenance) = (&state.snapshot, &state.snapshot.provenance);
    let model = snapshot.host.facts.cpu_model.as_ref().map(|model| {
        ["(R)", "(TM)", " Processor", " CPU", " @"]
            .into_iter()
            .fold(model.clone(), |model, noise| model.replace(noise, ""))
    });
    let planted = Some(planting::labels(&provenance.faults).join(" ")).filter(|faults| !faults.is_empty());
    let parts = [
        provenance.label.clone(),
        provenance.scenario.clone().or(planted).or(model),
        Some(show::counted(snapshot.coverage.tested.len() as u64, "CPU")),
        snapshot.host.facts.clocksource.clone().map(String::from),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let status = status(state, area.width);
    let [left, right] = widgets::columns(area, [Fill(1), Length(status.width() as u16 + 1)]);
    let (name, badge) = (Span::styled(" clockscope ", theme::STRONG), source_badge(state));
    let room = usize::from(left.width).saturating_sub(name.width() + badge.width() + 1);
    let machine = widgets::shortened(&machine(state), room);
    status.right_aligned().render(right, surface);
    // Whatever else must give way, the source of the data is named.
    Line::from_iter([name, badge, " ".into(), machine.into()]).render(area, surface);
}

/// The fullest names that fit. Short of room, they close up to their digits, and then the longest lose letters.
fn tab_names(room: usize) -> (Vec<&'static str>, &'static str, &'static str) {
    let digits = Screen::ALL.iter().filter_map(|screen| screen.digit()).count();
    let length = |names: &[&str], gap: &str, end: &str| {
        names.iter().map(|name| 1 + name.len() + end.len()).sum::<usize>() + digits * (1 + gap.len())
    };
    let (full, mut short) = (Screen::ALL.map(Screen::title), Screen::ALL.map(Screen::short_title));
    for (names, end) in [(full, " "), (short, " "), (short, "")] {
        if length(&names, " ", end) <= room {
            return (names.into(), " ", end);
        }
    }
    while length(&short, "", "") > room
        && let Some(longest) =
            short.iter_mut().rev().max_by_key(|name| name.len()).filter(|name| name.len() > 1)
    {
        *longest = &longest[..if longest.len() > SHORT_TAB + 2 { SHORT_TAB } else { longest.len() - 1 }];
    }
    (short.into(), "", "")
}

pub fn tabs(surface: &mut Surface, area: Rect, state: &State) {
    let (names, gap, end) = tab_names(area.width.into());
    let tab = |(screen, name): (Screen, &'static str)| {
        let style = if screen == state.screen { theme::badge(theme::PLAIN) } else { theme::PLAIN };
        let digit = screen.digit().map(|digit| format!("{digit}{gap}")).unwrap_or_default();
        let spans = [
            " ".into(),
            Span::styled(digit, if gap.is_empty() { style.patch(theme::STRONG) } else { style }),
            Span::styled(name, style),
            end.into(),
        ];
        (Line::from_iter(spans), Some(Action::Go(screen)))
    };
    surface.buttons(area, Screen::ALL.into_iter().zip(names).map(tab));
}
