//! The screens and lessons, driven by keys on simulated machines in virtual time.

mod guessing;
mod hands;
mod large_machine;
mod lessons;
mod mystery;
mod snapshots;
mod timeline;
mod workbench;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Color;

use super::driver::{Control, Update};
use super::state::{Effect, State};
use super::{keys, view};
use crate::app::base::palette::{Depth, Palette};
use crate::app::lessons::script;
use crate::app::run::coverage::Selection;
use crate::app::run::engine::{Engine, Origin};
use crate::app::run::plan::Plan;
use crate::app::run::settings::{Scope, Settings};
use crate::app::run::simulator::scenario::Scenario;
use crate::app::run::tests::rounds;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

pub const FULL: Palette = Palette { depth: Depth::TrueColour, ascii: false };

const PLAIN: Palette = Palette { depth: Depth::Monochrome, ascii: true };
const PALETTES: [Palette; 4] =
    [FULL, Palette { depth: Depth::Colours256, ..FULL }, Palette { depth: Depth::Colours16, ..FULL }, PLAIN];

struct Rig {
    state: State,
    engine: Engine,
}

fn simulate(scenario: Scenario) -> Engine {
    Engine::start(
        &Origin::Simulated { selection: Selection::Usual, scenario },
        Plan::Explore,
        Settings::new(Scope::Everything),
    )
    .unwrap()
}

impl Rig {
    fn new(scenario: Scenario, age: Nanos) -> Self {
        let engine = simulate(scenario);
        let mut rig = Self { state: State::new(engine.snapshot()), engine };
        rig.wait(age);
        rig
    }

    /// Returns whether the bell would ring.
    fn wait(&mut self, time: Nanos) -> bool {
        let until = self.engine.snapshot().now + time;
        let snapshot = self.engine.run(|due| due < until).unwrap();
        self.state.receive(Update { snapshot, load: None, has_ended: false, notice: None, refusal: None })
    }

    fn carry_out(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Control(Control::Command(command)) => _ = self.engine.command(command),
                // The learner's own machine is not this test's to rely on.
                Effect::Start(origin) => {
                    self.engine = simulate(match *origin {
                        Origin::Simulated { scenario, .. } => scenario,
                        _ => script::classroom(),
                    })
                }
                _ => {}
            }
        }
    }

    fn key(&mut self, code: KeyCode) {
        let effects =
            keys::action(KeyEvent::from(code), &self.state.contexts()).map(|action| self.state.apply(action));
        self.carry_out(effects.unwrap_or_default());
    }

    fn press(&mut self, keys: &str) {
        keys.chars().for_each(|key| self.key(if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) }));
    }

    /// Clicks on the first character of `wanted`.
    #[track_caller]
    fn click(&mut self, wanted: &str) {
        let text = self.text();
        let place = |(row, line): (usize, &str)| {
            Some(Position::new(line[..line.find(wanted)?].chars().count() as u16, row as u16))
        };
        let position =
            text.lines().enumerate().find_map(place).unwrap_or_else(|| panic!("no {wanted:?} in\n{text}"));
        self.click_at(position);
    }

    fn click_at(&mut self, position: Position) {
        let effects = self.state.extent.action_at(position).map(|action| self.state.apply(action));
        self.carry_out(effects.unwrap_or_default());
    }

    fn frame(&mut self, width: u16, height: u16, palette: Palette) -> Buffer {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        self.state.extent = view::draw(&mut buffer, &self.state, palette);
        buffer
    }

    fn text(&mut self) -> String {
        self.text_at(80, 24)
    }

    fn text_at(&mut self, width: u16, height: u16) -> String {
        self.text_in(width, height, FULL)
    }

    fn text_in(&mut self, width: u16, height: u16, palette: Palette) -> String {
        let buffer = self.frame(width, height, palette);
        buffer
            .content
            .chunks(width.into())
            .map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>() + "\n")
            .collect()
    }

    #[track_caller]
    fn shows(&mut self, wanted: &str) {
        let text = self.text();
        assert!(text.contains(wanted), "no {wanted:?} in\n{text}");
    }

    /// Visits every screen, its detail and its overlays.
    fn tour(&mut self, mut visit: impl FnMut(&mut Self)) {
        for screen in "1234567890".chars() {
            for keys in ["", "\n", "j\n", "e", "?"] {
                self.press(&screen.to_string());
                // Keys go by what the last frame showed.
                self.text();
                self.press(keys);
                visit(self);
                (0..2).for_each(|_| self.key(KeyCode::Esc));
            }
        }
    }
}

fn machines() -> Vec<Rig> {
    let alone = Scenario::healthy("One CPU", (7..8).collect(), 1_000_000_000);
    let built_in = ["socket-shift", "stuck-counter", "starved", "glitching-arm-counter"]
        .map(|name| Scenario::load(name).unwrap());
    built_in
        .into_iter()
        .chain([alone])
        .map(|scenario| Rig::new(scenario, 2 * SECOND))
        .chain([Rig::new(script::classroom(), 0)])
        .collect()
}

#[test]
fn every_screen_draws_at_any_size_and_is_labelled() {
    let sizes = [
        (0, 0),
        (1, 1),
        (2, 40),
        (200, 1),
        (49, 13),
        (50, 14),
        (51, 17),
        (63, 15),
        (79, 23),
        (80, 24),
        (113, 35),
        (200, 50),
    ];
    for mut rig in machines() {
        rig.tour(|rig| {
            sizes.iter().for_each(|&(width, height)| _ = rig.frame(width, height, FULL));
            rig.shows("SIMULATED");
        });
    }
}

#[test]
fn a_plain_terminal_gets_no_colour_and_only_known_ascii() {
    for mut rig in machines() {
        rig.tour(|rig| {
            let (full, plain) =
                (rig.frame(80, 24, Palette { ascii: false, ..PLAIN }), rig.frame(80, 24, PLAIN));
            for cell in rig.frame(80, 24, Palette { depth: Depth::Colours16, ascii: false }).content {
                assert!(
                    ![cell.fg, cell.bg]
                        .iter()
                        .any(|colour| matches!(colour, Color::Rgb(..) | Color::Indexed(_))),
                    "{cell:?}"
                );
            }
            for (full, plain) in full.content.iter().zip(&plain.content) {
                assert!(
                    plain.symbol().is_ascii() && (plain.symbol() != "?" || full.symbol() == "?"),
                    "{}",
                    full.symbol()
                );
                assert_eq!((plain.fg, plain.bg), (Color::Reset, Color::Reset));
            }
        });
    }
}

#[test]
fn random_keys_and_clicks_break_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    let special = [
        KeyCode::Enter,
        KeyCode::Esc,
        KeyCode::Up,
        KeyCode::Down,
        KeyCode::Left,
        KeyCode::Right,
        KeyCode::End,
        KeyCode::Tab,
    ];
    for mut rig in machines() {
        for turn in rounds(1_500) {
            rig.key(if random.bool() {
                special[random.usize(..special.len())]
            } else {
                KeyCode::Char(
                    random.choice("0123456789+-fodtxmuarvwcbnzHL e?µ".chars().collect::<Vec<_>>()).unwrap(),
                )
            });
            rig.frame(random.u16(45..130), random.u16(12..40), random.choice(PALETTES).unwrap());
            if turn % 4 == 0 {
                rig.click_at(Position::new(random.u16(..130), random.u16(..40)));
            }
            if turn % 300 == 0 {
                rig.wait(100 * MILLISECOND);
            }
        }
        rig.shows("SIMULATED");
    }
}

#[test]
fn a_fault_is_planted_resized_moved_and_removed_by_hand() {
    let mut rig = Rig::new(script::classroom(), SECOND);
    for (keys, verdict) in [
        ("", "PASS"),
        ("fo", "CPU 3 is 250 ns ahead"),
        ("+", "CPU 3 is 500 ns ahead"),
        ("h", "CPU 2 is 500 ns"),
        ("x", "PASS"),
        ("t1:stuck\n", "stands still"),
    ] {
        rig.press(keys);
        rig.wait(SECOND);
        rig.shows(verdict);
    }
    rig.press("t1:stuk\n");
    rig.shows("unknown kind");
}

#[test]
fn a_frozen_view_catches_up_when_released() {
    let mut rig = Rig::new(script::classroom(), SECOND);
    rig.press(" fo");
    rig.wait(SECOND);
    rig.shows("PASS");
    rig.press(" ");
    rig.shows("FAIL");
}

#[test]
fn a_refusal_reaches_a_screen_that_skips_updates() {
    let engine = simulate(Scenario::healthy("", (0..2).collect(), 2_000_000_000));
    let update =
        |refusal| Update { snapshot: engine.snapshot(), load: None, has_ended: false, notice: None, refusal };
    let mut latest = None;
    assert!(!update(Some("no such CPU".into())).replace(&mut latest));
    assert!(update(None).replace(&mut latest));
    assert_eq!(latest.unwrap().refusal.as_deref(), Some("no such CPU"));
}
