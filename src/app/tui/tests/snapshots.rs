//! Every screen and lesson page, as text. docs/development.md says how to review a change to them.

use ratatui::layout::Size;

use super::*;

const SMALL: Size = Size::new(80, 24);
const MEDIUM: Size = Size::new(120, 36);

/// Each view's name, and the keys that open it.
const VIEWS: &[(&str, &str)] = &[
    ("overview", "1"),
    ("findings", "1\n"),
    ("shift", "2"),
    ("heat-map", "2\n"),
    ("latency", "2v"),
    ("monotonicity", "3"),
    ("fence-lab", "3\n"),
    ("calibration", "4"),
    ("conversion", "5"),
    ("code", "5c"),
    ("schemes", "5\n"),
    ("cost", "6"),
    ("cost-histogram", "6\n"),
    ("host", "7"),
    #[cfg(feature = "cpi")]
    ("cpi", "8"),
    ("stalls", "9"),
    ("metrics", "9m"),
    ("watch", "0"),
    ("allan", "0v"),
    ("worst-event", "0w"),
    ("estimate", "2\nz"),
    ("why-cpu", "2j\n"),
    ("why-event", "0\n"),
    ("explanation", "1e"),
    ("keys", "1?"),
    ("fault-panel", "1f"),
];

/// The views that differ with the number of CPUs.
const VIEWS_OF_CPUS: [&str; 6] = ["overview", "shift", "heat-map", "latency", "monotonicity", "why-cpu"];

/// Without colours, since the heat maps then say in characters what they otherwise say in colour.
pub fn titled_frame(rig: &mut Rig, title: &str, Size { width, height }: Size) -> String {
    let text = rig.text_in(width, height, Palette { ascii: false, ..PLAIN });
    format!(
        "== {title}, {width}x{height}\n{}\n",
        text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
    )
}

fn frames_of(rig: &mut Rig, title: &str, keys: &str, sizes: &[Size]) -> String {
    (0..3).for_each(|_| rig.key(KeyCode::Esc));
    for key in keys.split_inclusive(|_| true) {
        rig.press(key);
        rig.text();
    }
    sizes.iter().map(|&size| titled_frame(rig, title, size)).collect()
}

#[test]
fn screens() {
    let mut faulty = Scenario::load("socket-shift").unwrap();
    faulty.faults.push("all:wall-step=2s@1500ms".parse().unwrap());
    let mut rigs = [("healthy", script::classroom()), ("faulty", faulty)]
        .map(|(title, scenario)| (title, Rig::new(scenario, 3 * SECOND)));
    for &(name, keys) in VIEWS {
        let frames: String =
            rigs.iter_mut().map(|(title, rig)| frames_of(rig, title, keys, &[SMALL, MEDIUM])).collect();
        insta::assert_snapshot!(format!("screen-{name}"), frames);
    }
}

#[test]
fn screens_at_other_numbers_of_cpus() {
    let few = |count| Scenario::healthy("A small machine", (0..count).collect(), 2_000_000_000);
    for (count, scenario, sizes) in [
        (1, few(1), &[SMALL][..]),
        (2, few(2), &[MEDIUM]),
        (384, Scenario::load("late-chiplet").unwrap(), &[SMALL, Size::new(200, 50)]),
    ] {
        let mut rig = Rig::new(scenario, 3 * SECOND);
        let views = VIEWS.iter().filter(|(name, _)| VIEWS_OF_CPUS.contains(name));
        let frames: String = views.map(|(name, keys)| frames_of(&mut rig, name, keys, sizes)).collect();
        insta::assert_snapshot!(format!("cpus-{count}"), frames);
    }
}
