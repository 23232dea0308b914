//! `clockscope learn`

use std::path::{Path, PathBuf};

use super::script::{self, Lesson};
use super::{Course, catalog, file, handout};
use crate::app::base::document::Block;
use crate::app::base::format::Format;
use crate::app::base::id::Verdict;
use crate::app::cli::args::Common;
use crate::app::run::coverage::Selection;
use crate::app::run::engine::{BadInput, Engine, Origin};
use crate::app::run::plan::Plan;
use crate::app::run::settings::{Scope, Settings};
use crate::app::tui::{self, Options};
use crate::counter::sys::counter;
use crate::input::text;

pub const FORMATS: &[Format] = &[Format::Text, Format::Markdown, Format::Html];

const EXAMPLES: &str = "Examples:
  clockscope learn                            Choose a lesson from the list
  clockscope learn tsc                        Start with the first lesson
  clockscope learn all --output course.html   Write the whole course as a handout
  clockscope learn fences --example           Print a lesson's C program
  clockscope learn my-lesson.toml             Take a lesson of your own";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A lesson's name or number, a lesson file of your own, or `all` for the whole course as a handout [default: choose
    /// from the list]
    lesson: Option<PathBuf>,
    /// Print the lesson's C example as a whole program; with =N, its Nth example
    #[arg(long, value_name = "N", requires = "lesson", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    example: Option<std::num::NonZeroUsize>,
}

pub fn run(args: &Args, common: &Common, has_mouse: bool) -> anyhow::Result<Verdict> {
    common.source.allow_only(&[], "`learn`, whose lessons bring their own machines")?;
    common.output.offer(FORMATS, "`learn`")?;
    let writer = handout::Writer::new(counter::is_readable(), common.output.ascii);
    let course = match &args.lesson {
        Some(wanted) if wanted.as_os_str().eq_ignore_ascii_case("all") => {
            if args.example.is_some() {
                return Err(BadInput::from("--example needs one lesson, such as `learn tsc --example`"));
            }
            return common.output.present(&writer.course(&catalog::all()?)?).map(|()| Verdict::Pass);
        }
        Some(wanted) => open(wanted, common)?,
        None => Course::new(catalog::all()?, None),
    };
    if let Some(number) = args.example {
        common.output.offer(&[Format::Text], "`learn --example`")?;
        common.output.write(&program(course.lesson(), number.get())?)?;
    } else if common.output.is_interactive() && counter::is_readable() {
        take(course, common, has_mouse)?;
    } else if args.lesson.is_some() {
        common.output.present(&writer.lesson(course.lesson())?)?;
    } else {
        let advice =
            "Run `clockscope learn` in a terminal to take them, or `clockscope learn all` to read them.";
        common.output.present(&vec![handout::contents(&course.lessons), Block::Paragraph(advice.into())])?;
    }
    Ok(Verdict::Pass)
}

/// A built-in lesson's name or number comes first, so `./ticks` is the way to a file of that name.
fn open(wanted: &Path, common: &Common) -> anyhow::Result<Course> {
    let (lessons, name) = (catalog::all()?, wanted.to_string_lossy());
    let is_wanted = |(lesson, number): (&Lesson, usize)| {
        lesson.name.eq_ignore_ascii_case(&name) || name.parse() == Ok(number)
    };
    if let Some(position) = lessons.iter().zip(1..).position(is_wanted) {
        return Ok(Course::new(lessons, Some(position)));
    }
    if name != "-" && !name.contains(['.', '/']) && !wanted.exists() {
        let names = lessons.iter().map(|lesson| lesson.name.as_str()).collect::<Vec<_>>().join(", ");
        let name = text::excerpt(&name);
        return Err(BadInput::from(format!(
            "there is no lesson '{name}'; choose from {names}, all, or a file"
        )));
    }
    let lesson = file::load(wanted).map_err(|mistake| BadInput::from(format!("lesson {name}: {mistake}")))?;
    common.protect(lesson.scenario_files.iter().map(PathBuf::as_path).chain([wanted]))?;
    Ok(Course::new(vec![lesson], Some(0)))
}

fn program(lesson: &Lesson, number: usize) -> anyhow::Result<String> {
    let example = lesson.examples().nth(number - 1).ok_or_else(|| {
        let count = crate::app::base::show::counted(lesson.examples().count() as u64, "example");
        BadInput::from(format!("the lesson '{}' has {count}", lesson.name))
    })?;
    Ok(example.program())
}

fn take(course: Course, common: &Common, has_mouse: bool) -> anyhow::Result<()> {
    let origin = Origin::Simulated { selection: Selection::Usual, scenario: script::classroom() };
    let engine = Engine::start(&origin, Plan::Explore, Settings::new(Scope::Everything))?;
    let look = common.output.look();
    let options = Options { look, duration: None, course: Some(course), view: Default::default(), has_mouse };
    if let Some(signal) = tui::run(engine, options)?.signal {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(())
}
