//! Takes over the terminal, and gives it back however the program ends.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::SyncSender;
use std::thread;
use std::time::Duration;

use crossterm::event::{self, KeyEventKind, MouseButton, MouseEventKind};
use crossterm::{cursor, execute, terminal};
use ratatui::layout::Position;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::low_level::emulate_default_handler;

use super::event::UiEvent;
use crate::app::base::sys::terminal::{StopScope, stop};

/// After a signal to end, the program has this long. A terminal that takes no output could hold it for ever.
const TIME_TO_LEAVE: Duration = Duration::from_millis(900);
const EXIT_AFTER_PANIC: i32 = 70;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);
/// Tells a `SIGTSTP` from the key Ctrl-Z.
static WAS_ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);

/// While it lives, the terminal is raw and on its alternate screen, and reports the mouse if that is wanted.
pub struct Guard {
    has_mouse: bool,
}

impl Guard {
    pub fn take(has_mouse: bool) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            // Whichever thread it was, the screens can no longer be believed.
            std::process::exit(EXIT_AFTER_PANIC);
        }));
        // The theme decides about colour. Left to itself, crossterm would drop bold and reverse with it.
        crossterm::style::force_color_output(true);
        let guard = Self { has_mouse };
        guard.retake()?;
        Ok(guard)
    }

    /// Also after a stop, during which a shell may have had the terminal.
    pub fn retake(&self) -> io::Result<()> {
        IS_TAKEN.store(true, Ordering::SeqCst);
        terminal::disable_raw_mode()?;
        terminal::enable_raw_mode()?;
        execute!(
            io::stdout(),
            terminal::EnterAlternateScreen,
            cursor::Hide,
            terminal::Clear(terminal::ClearType::All)
        )?;
        if self.has_mouse { execute!(io::stdout(), event::EnableMouseCapture) } else { Ok(()) }
    }

    /// Stops the process with the terminal restored, and returns when it is continued.
    pub fn suspend(&self) -> io::Result<()> {
        restore();
        stop(if WAS_ASKED_TO_STOP.swap(false, Ordering::SeqCst) {
            StopScope::Process
        } else {
            StopScope::Job
        });
        self.retake()
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        restore();
    }
}

/// Acts once, and never fails: the terminal may be gone.
fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        _ = terminal::disable_raw_mode();
        _ = execute!(
            io::stdout(),
            terminal::EndSynchronizedUpdate,
            event::DisableMouseCapture,
            crossterm::style::ResetColor,
            terminal::LeaveAlternateScreen,
            cursor::Show
        );
        _ = io::stdout().flush();
    }
}

/// Sends keys, clicks, resizes and signals. The threads are never joined: crossterm spins for ever on a dead terminal.
pub fn listen(events: &SyncSender<UiEvent>) -> io::Result<()> {
    let mut signals =
        signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT])?;
    let (to_screen, from_keys) = (events.clone(), events.clone());
    thread::Builder::new().name("signals".into()).spawn(move || {
        for signal in &mut signals {
            match signal {
                SIGTSTP => {
                    WAS_ASKED_TO_STOP.store(true, Ordering::SeqCst);
                    _ = to_screen.try_send(UiEvent::Suspend);
                }
                SIGCONT => _ = to_screen.try_send(UiEvent::Continued),
                _ => {
                    _ = to_screen.try_send(UiEvent::Ended(signal));
                    thread::sleep(TIME_TO_LEAVE / 2);
                    _ = thread::Builder::new().spawn(restore);
                    thread::sleep(TIME_TO_LEAVE / 2);
                    _ = emulate_default_handler(signal);
                }
            }
        }
    })?;
    thread::Builder::new().name("keys".into()).spawn(move || {
        loop {
            let event = match event::read() {
                Ok(event::Event::Key(key)) if key.kind != KeyEventKind::Release => UiEvent::Key(key),
                Ok(event::Event::Mouse(mouse)) => match mouse.kind {
                    MouseEventKind::Down(MouseButton::Left) => {
                        UiEvent::Click(Position::new(mouse.column, mouse.row))
                    }
                    MouseEventKind::ScrollUp => UiEvent::Wheel(-1, Position::new(mouse.column, mouse.row)),
                    MouseEventKind::ScrollDown => UiEvent::Wheel(1, Position::new(mouse.column, mouse.row)),
                    _ => continue,
                },
                Ok(event::Event::Resize(..)) => UiEvent::Redraw,
                Ok(_) => continue,
                Err(_) => UiEvent::Ended(SIGHUP),
            };
            if from_keys.send(event).is_err() {
                break;
            }
        }
    })?;
    Ok(())
}

#[cfg(test)]
#[path = "../../../tests/pty/mod.rs"]
mod pty;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_on_any_thread_restores_the_terminal_and_stays_readable() {
        let arguments = [
            "--exact",
            "app::tui::terminal::tests::panics_with_the_terminal_taken",
            "--ignored",
            "--nocapture",
        ];
        let mut terminal = pty::Terminal::run(std::env::current_exe().unwrap(), &arguments);
        terminal.until("the terminal taken", |terminal| terminal.reports_mouse());
        terminal.press("x");
        assert_eq!(terminal.end().exit_code(), EXIT_AFTER_PANIC as u32);
        terminal.until("the message on a restored terminal", |terminal| {
            terminal.is_restored() && terminal.text().contains("on purpose")
        });
    }

    #[test]
    #[ignore = "the test above runs it on a terminal"]
    fn panics_with_the_terminal_taken() {
        let _guard = Guard::take(true).unwrap();
        event::read().unwrap();
        _ = thread::spawn(|| panic!("on purpose")).join();
    }
}
