//! One table of keys. It drives dispatch, the footer and the list of keys.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::state::{Action, Context, Question, Screen};
use crate::app::base::format::Format;
use crate::app::base::heat_map::Reading;
use crate::counter::units::SECOND;

pub struct Binding {
    pub context: Context,
    keys: &'static [(KeyCode, Action)],
    pub label: &'static str,
    /// For the footer. Empty if the key is only in the list.
    pub hint: &'static str,
    pub help: &'static str,
}

const fn bind(
    context: Context,
    label: &'static str,
    hint: &'static str,
    help: &'static str,
    keys: &'static [(KeyCode, Action)],
) -> Binding {
    Binding { context, keys, label, hint, help }
}

use Action as A;
use Context as C;
use KeyCode::{
    BackTab, Backspace, Char, Delete, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up,
};

const UP_DOWN: &[(KeyCode, Action)] = &[
    (Up, A::Vertical(-1)),
    (Char('k'), A::Vertical(-1)),
    (Down, A::Vertical(1)),
    (Char('j'), A::Vertical(1)),
    (PageUp, A::Vertical(-10)),
    (PageDown, A::Vertical(10)),
    (Home, A::Vertical(-100_000)),
    (End, A::Vertical(100_000)),
];
const LEFT_RIGHT: &[(KeyCode, Action)] = &[
    (Left, A::Horizontal(-1)),
    (Char('h'), A::Horizontal(-1)),
    (Right, A::Horizontal(1)),
    (Char('l'), A::Horizontal(1)),
];
const MORE_LESS: &[(KeyCode, Action)] =
    &[(Char('+'), A::Resize(1)), (Char('='), A::Resize(1)), (Char('-'), A::Resize(-1))];
const GLOSSARY: &[(KeyCode, Action)] = &[(Char('g'), A::Glossary), (Char('G'), A::Glossary)];
const ESTIMATE: &[(KeyCode, Action)] = &[(Char('z'), A::ZoomToEstimate)];
const WORST_EVENT: &[(KeyCode, Action)] = &[(Char('w'), A::WorstEvent)];
const ZOOM: &[(KeyCode, Action)] = &[
    (Char('+'), A::Zoom { steps: 1, focus: None }),
    (Char('='), A::Zoom { steps: 1, focus: None }),
    (Char('-'), A::Zoom { steps: -1, focus: None }),
];
const CURSOR: &[(KeyCode, Action)] = &[
    (Left, A::MoveCursor(-1)),
    (Char('h'), A::MoveCursor(-1)),
    (Right, A::MoveCursor(1)),
    (Char('l'), A::MoveCursor(1)),
];
const DETAIL: &[(KeyCode, Action)] = &[(Enter, A::Detail)];

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind(C::Overlay, "Esc", "close", "Close", &[(Esc, A::Back), (Enter, A::Back)]),
    bind(C::Overlay, "↑↓", "scroll", "Scroll", UP_DOWN),
    bind(C::Overlay, "G", "glossary", "The glossary of terms", GLOSSARY),

    bind(C::Menu, "↑↓", "choose", "Choose a lesson", UP_DOWN),
    bind(C::Menu, "Enter", "start", "Start it", &[(Enter, A::Turn(1))]),
    bind(C::Menu, "g", "glossary", "The glossary", GLOSSARY),
    bind(C::Lesson, "←→", "", "Change the setting", LEFT_RIGHT),
    bind(C::Lesson, "Enter", "next", "Next page", &[(Enter, A::Turn(1)), (Char('n'), A::Turn(1))]),
    bind(C::Lesson, "b", "back", "Previous page", &[(Char('b'), A::Turn(-1)), (Backspace, A::Turn(-1))]),
    bind(C::Lesson, "Esc", "lessons", "The list of lessons", &[(Esc, A::Back)]),
    bind(C::Lesson, "g", "glossary", "The glossary", GLOSSARY),

    bind(C::Mystery, "d", "diagnosis", "Your diagnosis, and the truth", &[(Char('d'), A::Diagnose)]),

    bind(C::Faults, "o", "offset", "Add an offset", &[(Char('o'), A::AddFault("offset=500ticks"))]),
    bind(C::Faults, "d", "drift", "Add a drift", &[(Char('d'), A::AddFault("drift=1ppm"))]),
    bind(C::Faults, "t", "type", "Type any fault", &[(Char('t'), A::Ask(Question::Fault))]),
    bind(C::Faults, "+-", "size", "Double or halve the fault", MORE_LESS),
    bind(C::Faults, "←→", "CPU", "Move it to another CPU", LEFT_RIGHT),
    bind(C::Faults, "x", "remove", "Remove it", &[(Char('x'), A::RemoveFault), (Delete, A::RemoveFault)]),
    bind(C::Faults, "f", "done", "Close the panel", &[(Char('f'), A::Faults), (Esc, A::Faults)]),

    bind(C::Selection, "Enter", "why", "Why it is as it is", &[(Enter, A::Why)]),
    bind(C::Selection, "Esc", "deselect", "Select nothing", &[(Esc, A::Back)]),

    bind(C::Detail(Screen::Conversion), "↑↓", "scheme", "Choose a scheme", UP_DOWN),
    bind(C::Detail(Screen::Shift), "v", "shift/latency", "Show shift or latency", &[(Char('v'), A::NextReading)]),
    bind(C::Detail(Screen::Shift), "z", "estimate", "Show the estimate, or the proof", ESTIMATE),
    bind(C::Detail(Screen::Shift), "w", "worst", "Go to the worst pair", &[(Char('w'), A::PointAtWorst)]),
    bind(C::Detail(Screen::Shift), "Enter", "why", "All about this pair", &[(Enter, A::Why)]),
    bind(C::Detail(Screen::Shift), "+-", "zoom", "Zoom the heat map", MORE_LESS),
    bind(C::Detail(Screen::Shift), "↑↓", "", "Move to another row", UP_DOWN),
    bind(C::Detail(Screen::Shift), "←→", "move", "Move to another column", LEFT_RIGHT),
    bind(C::Detail(Screen::Watch), "v", "", "Back to the timeline", &[(Char('v'), A::Back)]),
    bind(C::Detail(Screen::Watch), "+-", "", "", ZOOM),
    bind(C::Detail(Screen::Watch), "←→", "", "", CURSOR),
    bind(C::Detail(Screen::Watch), "↑↓", "", "", UP_DOWN),
    bind(C::Detail(Screen::Overview), "↑↓", "scroll", "Scroll", UP_DOWN),
    bind(C::Detail(Screen::Overview), "←→", "", "", LEFT_RIGHT),
    bind(C::AnyDetail, "Esc", "back", "Leave the detail", &[(Esc, A::Back), (Enter, A::Back)]),

    bind(C::GraveEvent, "w", "worst event", "Go to the worst event", WORST_EVENT),

    bind(C::Screen(Screen::Overview), "Enter", "findings", "Findings, with cause and advice", DETAIL),
    bind(C::Screen(Screen::Overview), "←→", "select", "Select a CPU or a finding", LEFT_RIGHT),
    bind(C::Screen(Screen::Shift), "↑↓", "select", "Select CPUs", UP_DOWN),
    bind(C::Screen(Screen::Shift), "←→", "", "Select the next CPU", LEFT_RIGHT),
    bind(C::Screen(Screen::Shift), "Enter", "heat map", "The heat map of shifts", &[(Enter, A::OpenMap(Reading::Shift))]),
    bind(C::Screen(Screen::Shift), "z", "estimate", "Zoom to the estimate, or back", ESTIMATE),
    bind(C::Screen(Screen::Shift), "v", "latency", "The heat map of latency", &[(Char('v'), A::OpenMap(Reading::Latency))]),
    bind(C::Screen(Screen::Shift), "m", "method", "Next method", &[(Char('m'), A::NextMethod)]),
    bind(C::Screen(Screen::Shift), "u", "unit", "Ticks or time", &[(Char('u'), A::Unit)]),
    bind(C::Screen(Screen::Monotonicity), "Enter", "fence lab", "The fence lab", DETAIL),
    bind(C::Screen(Screen::Conversion), "←→", "modulus", "Shorter or longer modulus", LEFT_RIGHT),
    bind(C::Screen(Screen::Conversion), "↑↓", "bit shift", "Larger or smaller bit shift", UP_DOWN),
    bind(C::Screen(Screen::Conversion), "t", "type", "Type a value, or solve", &[(Char('t'), A::Ask(Question::Conversion))]),
    bind(C::Screen(Screen::Conversion), "c", "code", "The code, and the equal command", &[(Char('c'), A::Code)]),
    bind(C::Screen(Screen::Conversion), "Enter", "all", "All schemes side by side", DETAIL),
    bind(C::Screen(Screen::Conversion), "+-", "Hz", "Next usual frequency", MORE_LESS),
    bind(C::Screen(Screen::Conversion), "m", "scheme", "Next scheme", &[(Char('m'), A::NextMethod)]),
    bind(C::Screen(Screen::Conversion), "a", "", "Back to the measured values", &[(Char('a'), A::Automatic)]),
    bind(C::Screen(Screen::Cost), "↑↓", "choose", "Choose a clock", UP_DOWN),
    bind(C::Screen(Screen::Cost), "Enter", "histogram", "Its histogram", DETAIL),
    bind(C::Screen(Screen::Cost), "u", "scale", "Linear or log scale", &[(Char('u'), A::CostScale)]),
    bind(C::Screen(Screen::Cost), "c", "CPI", "Where its time goes", &[(Char('c'), A::Go(Screen::Cpi))]),
    bind(C::Screen(Screen::Stalls), "↑↓", "select", "Select a CPU", UP_DOWN),
    bind(C::Screen(Screen::Stalls), "w", "no pause", "Watch without pause, or sample again", &[(Char('w'), A::WatchWithoutPause)]),
    bind(C::Screen(Screen::Stalls), "m", "metrics", "The explorer's own metrics", &[(Char('m'), A::Detail)]),
    bind(C::Screen(Screen::Watch), "+-", "zoom", "Zoom in time; also the wheel", ZOOM),
    bind(C::Screen(Screen::Watch), "←→", "cursor", "Move the cursor", CURSOR),
    bind(C::Screen(Screen::Watch), "↑↓", "event", "Go to an event of the list", UP_DOWN),
    bind(C::Screen(Screen::Watch), "Enter", "", "Open the worst event", &[(Enter, A::Why)]),
    bind(C::Screen(Screen::Watch), "v", "Allan", "Allan deviation, error a day", &[(Char('v'), A::Detail)]),
    bind(C::Screen(Screen::Cpi), "↑↓", "block", "Choose a block", UP_DOWN),
    bind(C::Screen(Screen::Cpi), "←→", "clock", "Choose another clock", LEFT_RIGHT),
    bind(C::Screen(Screen::Cpi), "Enter", "report", "The whole report", DETAIL),
    bind(C::Screen(Screen::Cpi), "m", "again", "Measure again", &[(Char('m'), A::MeasureAgain)]),

    bind(C::TimeChart, "+-", "zoom", "Zoom in time; also the wheel", ZOOM),
    bind(C::TimeChart, "H L", "", "Pan to earlier or later", &[(Char('H'), A::Pan(-1)), (Char('L'), A::Pan(1))]),
    bind(C::TimeChart, "←→", "", "Move the cursor", CURSOR),
    bind(C::TimeChart, "a", "", "Show all of the run", &[(Char('a'), A::ShowWholeRun)]),
    bind(C::TimeChart, "z", "", "Zoom to the estimate, or back", ESTIMATE),

    bind(C::Replay, "[ ]", "seek", "Back or on by 10 s", &[(Char('['), A::SeekBy(-10 * SECOND)), (Char(']'), A::SeekBy(10 * SECOND))]),
    bind(C::Replay, "t", "", "Replay up to the cursor", &[(Char('t'), A::SeekToCursor)]),
    bind(C::Replay, "g", "go to", "Go to a time", &[(Char('g'), A::Ask(Question::TimeInReplay))]),
    bind(C::Replay, "p", "pause", "Pause the replay", &[(Char('p'), A::Pause)]),
    bind(C::VirtualTime, ".", "", "Pause and step one cycle", &[(Char('.'), A::Step)]),
    bind(C::VirtualTime, "< >", "speed", "Slower or faster", &[(Char('<'), A::Speed(-1)), (Char('>'), A::Speed(1))]),

    bind(C::Explorer, "0-9", "", "Go to a screen", &[
        (Char('1'), A::Go(Screen::ALL[0])), (Char('2'), A::Go(Screen::ALL[1])), (Char('3'), A::Go(Screen::ALL[2])),
        (Char('4'), A::Go(Screen::ALL[3])), (Char('5'), A::Go(Screen::ALL[4])), (Char('6'), A::Go(Screen::ALL[5])),
        (Char('7'), A::Go(Screen::ALL[6])), (Char('8'), A::Go(Screen::ALL[7])), (Char('9'), A::Go(Screen::ALL[8])),
        (Char('0'), A::Go(Screen::ALL[9])),
    ]),
    bind(C::Explorer, "Tab", "next", "Next screen; Shift-Tab back", &[(Tab, A::Turn(1)), (BackTab, A::Turn(-1))]),
    bind(C::Explorer, "w", "", "Go to the worst event", WORST_EVENT),
    bind(C::Explorer, "b n", "", "Previous or next event", &[(Char('b'), A::PreviousEvent), (Char('n'), A::NextEvent)]),
    bind(C::Explorer, "f", "faults", "Plant faults by hand", &[(Char('f'), A::Faults)]),
    bind(C::Explorer, "r", "", "Reset the evidence", &[(Char('r'), A::Reset)]),
    bind(C::Explorer, "s", "", "Save a report here, as JSON", &[(Char('s'), A::Save(Format::Json))]),
    bind(C::Explorer, "S", "", "Save a report here, as HTML", &[(Char('S'), A::Save(Format::Html))]),
    bind(C::Always, "Space", "freeze", "Freeze the view", &[(Char(' '), A::Freeze)]),
    bind(C::Always, "p", "", "Pause the probes", &[(Char('p'), A::Pause)]),
    bind(C::Always, "↑↓", "", "Move or scroll; also hjkl", UP_DOWN),
    bind(C::Always, "e", "explain", "Explain this screen", &[(Char('e'), A::Explain)]),
    bind(C::Always, "G", "", "The glossary of terms", GLOSSARY),
    bind(C::Always, "?", "keys", "This list", &[(Char('?'), A::Help)]),
    bind(C::Always, "q", "quit", "Quit; also Ctrl-C", &[(Char('q'), A::Quit)]),
];

/// The bindings in force, the most specific first. One whose keys are all taken by earlier ones is left out.
pub fn active(contexts: &[Context]) -> Vec<&'static Binding> {
    let mut active: Vec<&Binding> = Vec::new();
    for binding in
        contexts.iter().flat_map(|&context| BINDINGS.iter().filter(move |binding| binding.context == context))
    {
        let is_taken = |key: &(KeyCode, Action)| active.iter().any(|earlier| earlier.action(key.0).is_some());
        if !binding.keys.iter().all(is_taken) {
            active.push(binding);
        }
    }
    active
}

impl Binding {
    fn action(&self, code: KeyCode) -> Option<Action> {
        self.keys.iter().find(|key| key.0 == code).map(|key| key.1)
    }

    /// The label in pieces, each with what a click on it does. In a label such as `←→`, each sign is a key of its own.
    pub fn clickable_label(&self) -> Vec<(String, Option<Action>)> {
        let action_of = |sign| {
            self.action(match sign {
                '←' => Left,
                '→' => Right,
                '↑' => Up,
                '↓' => Down,
                other => Char(other),
            })
        };
        match self.label.starts_with(|first: char| first.is_ascii_uppercase()) {
            true => vec![(self.label.into(), self.keys.first().map(|&(_, action)| action))],
            false => self.label.chars().map(|sign| (sign.into(), action_of(sign))).collect(),
        }
    }

    /// What a click on its hint does: the same as its last key.
    pub fn main_action(&self) -> Option<Action> {
        self.clickable_label().into_iter().filter_map(|(_, action)| action).next_back()
    }
}

pub fn action(key: KeyEvent, contexts: &[Context]) -> Option<Action> {
    match key.code {
        _ if key.modifiers.contains(KeyModifiers::CONTROL) => match key.code {
            Char('c') => Some(A::Quit),
            Char('z') => Some(A::Suspend),
            Char('l') => Some(A::Repaint),
            _ => None,
        },
        Char(letter) if contexts.contains(&C::Prompt) => Some(A::Letter(letter)),
        Backspace if contexts.contains(&C::Prompt) => Some(A::Erase),
        Enter if contexts.contains(&C::Prompt) => Some(A::Submit),
        Esc if contexts.contains(&C::Prompt) => Some(A::Back),
        code => active(contexts).iter().find_map(|binding| binding.action(code)),
    }
}
