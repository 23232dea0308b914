//! What a report says to someone who was not there: how it was made, and on which machine.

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
        let run = Block::facts([
            ("Command", Some(command.into())),
            ("CPUs probed", (!self.cpus.tested.is_empty()).then(|| self.cpus.tested.to_string())),
            ("Written by", Some(format!("clockscope {}", self.version))),
        ]);
        blocks.extend([Block::Heading("This run".into()), run]);
        if self.focus != Focus::Host
            && let Some(host) = self.host.as_ref()
        {
            blocks
                .extend([Block::Heading("Hardware, firmware and kernel".into()), Block::Facts(host.facts())]);
        }
        blocks
    }
}

/// The command line that this process was started with.
pub fn this_command() -> String {
    command_line(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()))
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
    fn a_command_line_can_be_pasted_into_a_shell() {
        let arguments = ["--inject", "1:drift=5ppm@1s", "--label", "Bob's $HOME", ""].map(String::from);
        assert_eq!(
            command_line(arguments.into_iter()),
            r"clockscope --inject 1:drift=5ppm@1s --label 'Bob'\''s $HOME' ''"
        );
    }
}
