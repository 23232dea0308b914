//! What a key or a click can ask for, and what that asks of the world outside.

use crate::app::base::format::Format;
use crate::app::base::heat_map::{Place, Reading};
use crate::app::base::id::FindingId;
use crate::app::base::time_reader::TimeReader;
use crate::app::diagnosis::evidence::order::Violation;
use crate::app::lessons::mystery::answer::Part;
use crate::app::run::engine::Origin;
use crate::app::tui::driver::Control;
use crate::app::tui::screen::Screen;
use crate::counter::conversion::Scheme;
use crate::counter::cpu_set::CpuId;
use crate::counter::methods::ShiftMethod;
use crate::counter::units::Nanos;

/// Something on a screen that can be selected, and asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Cpu(CpuId),
    Pair {
        from: CpuId,
        to: CpuId,
    },
    Violation(Violation),
    /// `nth` counts among the findings with that id.
    Finding {
        id: FindingId,
        nth: usize,
    },
    /// `nth` counts among the events of that same moment.
    Event {
        at: Nanos,
        nth: usize,
    },
}

/// What is being typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    Fault,
    Conversion,
    TimeInReplay,
    Diagnosis(Part),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Go(Screen),
    /// To the next or the previous screen or page.
    Turn(isize),
    Vertical(isize),
    Horizontal(isize),
    /// By this many notches down.
    Wheel(isize),
    Resize(i32),
    Detail,
    Back,
    /// Asks why if it is selected already.
    Select(Subject),
    Why,
    OpenMap(Reading),
    NextReading,
    PointAt(Place),
    PointAtWorst,
    ChooseMethod(ShiftMethod),
    ChooseClock(TimeReader),
    ChooseScheme(Scheme),
    NextMethod,
    Unit,
    CostScale,
    Code,
    Automatic,
    MeasureAgain,
    Faults,
    AddFault(&'static str),
    RemoveFault,
    Ask(Question),
    /// Of a mystery.
    Diagnose,
    Letter(char),
    Erase,
    Submit,
    Freeze,
    Pause,
    Reset,
    SeekBy(Nanos),
    SeekTo(Nanos),
    NextEvent,
    PreviousEvent,
    WorstEvent,
    GoToEvent(Subject),
    SeekToCursor,
    /// In on the charts over time, around `focus` if there is one.
    Zoom {
        steps: i32,
        focus: Option<Nanos>,
    },
    Pan(isize),
    MoveCursor(isize),
    PutCursor(Nanos),
    ShowWholeRun,
    ZoomToEstimate,
    WatchWithoutPause,
    Step,
    Speed(i32),
    Explain,
    Glossary,
    Help,
    Save(Format),
    Repaint,
    Suspend,
    Quit,
}

#[derive(Debug)]
pub enum Effect {
    Control(Control),
    /// Replace the source.
    Start(Box<Origin>),
    Save(Format),
    Repaint,
    Suspend,
    Quit,
}
