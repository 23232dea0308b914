//! What a report says to someone who was not there: how it was made, and on which machine.

use std::path::Path;

use super::{Focus, Report};
use crate::app::base::document::Block;

impl Report {
    pub fn page_title(&self) -> String {
        let day = self.started_at.as_ref().and_then(|date| date.split('T').next());
        self.label
            .as_deref()
            .into_iter()
            .chain(day)
            .fold("clockscope report".into(), |title, part| format!("{title} · {part}"))
    }

    /// The usual blocks, and what their reader would ask for next. `command` is the command line that was run.
    pub fn blocks_with_context(&self, command: &str) -> Vec<Block> {
        let mut blocks = self.blocks();
        // The machine's facts follow the findings, or else the opening, whose last list says when the run was.
        if self.focus != Focus::Host
            && let Some(host) = self.host.as_ref()
        {
            let opening = self.opening();
            let is_result = |block: &&Block| opening.contains(block) || matches!(block, Block::Finding(_));
            let end = blocks.iter().take_while(is_result).count();
            let facts = [Block::Heading("Hardware, firmware and kernel".into()), Block::Facts(host.facts())];
            let heading = (end < blocks.len()).then(|| Block::Heading("Measurements".into()));
            blocks.splice(end..end, facts.into_iter().chain(heading));
        }
        let run = Block::facts([
            ("Command", Some(command.into())),
            ("CPUs probed", (!self.cpus.tested.is_empty()).then(|| self.cpus.tested.to_string())),
            ("Written by", Some(format!("clockscope {}", self.version))),
        ]);
        blocks.extend([Block::Heading("This run".into()), run]);
        blocks
    }
}

/// The flags whose value is a path, which may hold the name of a host or a user.
const PATH_FLAGS: [&str; 6] = ["--output", "--record", "--replay", "--kernel-log", "--import", "--binary"];

/// The command line that this process was started with, without its paths.
pub fn this_command() -> String {
    command_line(without_paths(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into())))
}

/// Puts `FILE` in place of each path.
fn without_paths(arguments: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let (mut previous, mut is_another_program) = (String::new(), false);
    arguments.map(move |word| {
        let before = std::mem::replace(&mut previous, word.clone());
        is_another_program |= before == "--";
        let joined = word.split_once('=').filter(|(flag, _)| flag.starts_with("--"));
        let (flag, value) = joined.unwrap_or((&before, &word));
        let is_path = match flag {
            _ if is_another_program => value.contains('/'),
            "--simulate" => value.contains(['/', '.']) || Path::new(value).exists(),
            _ => PATH_FLAGS.contains(&flag),
        };
        match joined {
            _ if !is_path || value == "-" => word.clone(),
            Some(_) => format!("{flag}=FILE"),
            None => "FILE".into(),
        }
    })
}

/// The words of a command as a shell would take them, under the program's own name.
fn command_line(arguments: impl Iterator<Item = String>) -> String {
    let is_plain = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=+.,:/@%".contains(c))
    };
    let quoted =
        |word: String| if is_plain(&word) { word } else { format!("'{}'", word.replace('\'', r"'\''")) };
    arguments.map(quoted).fold("clockscope".into(), |line, word| format!("{line} {word}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_is_handed_over() {
        for (given, shown) in [
            (
                "check --output db7/db7.html --record=db7.rec --force",
                "check --output FILE --record=FILE --force",
            ),
            ("--simulate db7.toml host --kernel-log -", "--simulate FILE host --kernel-log -"),
            (
                "check --simulate KVM_clock --inject 1:stall=1ms/1s",
                "check --simulate KVM_clock --inject 1:stall=1ms/1s",
            ),
            ("cpi -- /home/ann/job -n 3 --in=/db7/a", "cpi -- FILE -n 3 --in=FILE"),
        ] {
            assert_eq!(
                without_paths(given.split(' ').map(String::from)).collect::<Vec<_>>().join(" "),
                shown
            );
        }
    }

    #[test]
    fn a_command_line_can_be_pasted_into_a_shell() {
        let arguments = ["--inject", "1:drift=5ppm@1s", "--label", "Bob's $HOME", ""].map(String::from);
        assert_eq!(
            command_line(arguments.into_iter()),
            r"clockscope --inject 1:drift=5ppm@1s --label 'Bob'\''s $HOME' ''"
        );
    }
}
