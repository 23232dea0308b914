//! `clockscope completions`, `man` and `schema`: files that are made from the program's own definitions.

use clap_complete::Shell;
use clap_mangen::Man;
use schemars::schema_for;

use super::args::Common;
use crate::app::base::format::Format;
use crate::app::base::id::Verdict;
use crate::app::fleet::report::Comparison;
use crate::app::report::Report;

pub const SCHEMA_FORMATS: &[Format] = &[Format::Text, Format::Json];

const MAN_ENDING: &str = r".SH EXIT STATUS
.TP
0, 1, 2, 3
The verdict: pass, warn, fail, inconclusive.
.TP
64
Bad usage or input.
.TP
70
The program could not run.
.SH ENVIRONMENT
.TP
NO_COLOR
Turns colour off, unless \fB\-\-color always\fR is given.
.SH EXAMPLES
.TP
clockscope check \-\-duration 1min \-\-format markdown
Watch for a minute, and write a report to paste.
.TP
clockscope \-\-simulate socket\-shift
Explore a simulated machine with a fault.
.TP
clockscope compare \-\-change before.json after.json
See what a change did.
.SH SEE ALSO
.BR clock_gettime (2),
.BR vdso (7)
";

#[derive(Debug, clap::Args)]
pub struct CompletionsArgs {
    /// The shell to complete for
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(Debug, clap::Args)]
pub struct SchemaArgs {
    /// Describe what `compare` writes instead
    #[arg(long)]
    comparison: bool,
}

pub fn completions(
    mut program: clap::Command,
    args: &CompletionsArgs,
    common: &Common,
) -> anyhow::Result<Verdict> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "clockscope", &mut script);
    write(common, "`completions`", &[Format::Text], &String::from_utf8(script)?)
}

pub fn schema(args: &SchemaArgs, common: &Common) -> anyhow::Result<Verdict> {
    let schema = if args.comparison { schema_for!(Comparison) } else { schema_for!(Report) };
    write(common, "`schema`", SCHEMA_FORMATS, &(serde_json::to_string_pretty(&schema)? + "\n"))
}

/// One page for every command, so that there is one file to install.
pub fn man(program: clap::Command, common: &Common) -> anyhow::Result<Verdict> {
    let mut page = roff(&program, |man, out| {
        man.render_title(out)?;
        man.render_name_section(out)?;
        man.render_synopsis_section(out)?;
        man.render_description_section(out)
    })?;
    page += ".PP\nWithout a command it opens the live explorer; without a terminal, it runs \\fBcheck\\fR.\n";
    page += ".SH COMMANDS\n";
    for command in program.get_subcommands() {
        // The shared flags are described once, below.
        let command = command
            .clone()
            .disable_help_flag(true)
            .mut_args(|flag| if flag.is_global_set() { flag.hide(true) } else { flag });
        let sections = roff(&command, |man, out| {
            man.render_description_section(out)?;
            man.render_options_section(out)
        })?;
        page += &format!(".SS {}\n", command.get_name());
        page.extend(sections.split_inclusive('\n').filter(|line| !line.starts_with(".SH")));
    }
    page += &roff(&program, |man, out| man.render_options_section(out))?;
    write(common, "`man`", &[Format::Text], &(page + MAN_ENDING))
}

fn roff(
    command: &clap::Command,
    render: impl Fn(&Man, &mut Vec<u8>) -> std::io::Result<()>,
) -> anyhow::Result<String> {
    let mut out = Vec::new();
    render(&Man::new(command.clone()), &mut out)?;
    Ok(String::from_utf8(out)?)
}

/// Writes a file that has one form only, and refuses any format but those that `text` is `already_in`.
pub fn write(common: &Common, command: &str, already_in: &[Format], text: &str) -> anyhow::Result<Verdict> {
    common.source.allow_only(&[], command)?;
    common.output.offer(already_in, command)?;
    common.output.write(text)?;
    Ok(Verdict::Pass)
}
