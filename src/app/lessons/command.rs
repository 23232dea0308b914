//! `clockscope learn`

use std::path::{Path, PathBuf};

use super::mystery::case::Case;
use super::mystery::{self, Mystery};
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
use crate::app::run::simulator::scenario::Scenario;
use crate::app::tui::{self, Options};
use crate::counter::sys::{clocks, counter};
use crate::input::text;

pub const FORMATS: &[Format] = &[Format::Text, Format::Markdown, Format::Html];

const EXAMPLES: &str = "Examples:
  clockscope learn                            Choose a lesson from the list
  clockscope learn tsc                        Start with the first lesson
  clockscope learn mystery                    Diagnose a simulated machine
  clockscope learn mystery --seed 4           The same one for a whole class
  clockscope learn all --output course.html   Write the whole course as a handout
  clockscope learn 6,7,8 --no-answers         Print a part of it for students
  clockscope learn fences --example           Print a lesson's C program
  clockscope learn my-lesson.toml             Take a lesson of your own";
/// A seed that nobody chose is at most this, so that it is easy to pass on.
const LARGEST_DRAWN_SEED: u64 = 9_999;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A lesson's name or number, several such as 6,7,8 or 6-8, a lesson file of your own, `all` for the whole course as a
    /// handout, or `mystery` for a machine to diagnose [default: choose from the list]
    lesson: Option<PathBuf>,
    /// Print the lesson's C example as a whole program; with =N, its Nth example
    #[arg(long, value_name = "N", requires = "lesson", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    example: Option<std::num::NonZeroUsize>,
    /// Write a handout for students, which has the questions and not their answers
    #[arg(long, conflicts_with = "example")]
    no_answers: bool,
}

enum Wanted {
    List,
    All,
    /// Several lessons of the course, and no others.
    Part(Vec<Lesson>),
    /// It is open, among any others that it comes with.
    One(Course),
    Mystery,
}

pub fn run(args: &Args, common: &Common, has_mouse: bool) -> anyhow::Result<Verdict> {
    common.source.allow_only(&["--seed"], "`learn`, whose lessons bring their own machines")?;
    common.output.offer(FORMATS, "`learn`")?;
    let wanted = args.lesson.as_ref().map_or(Ok(Wanted::List), |name| open(name, common))?;
    if common.source.seed.is_some() && !matches!(wanted, Wanted::Mystery) {
        return Err(BadInput::from("--seed goes with `learn mystery`"));
    }
    if let Some(number) = args.example {
        let Wanted::One(course) = wanted else {
            return Err(BadInput::from("--example needs one lesson, such as `learn tsc --example`"));
        };
        common.output.offer(&[Format::Text], "`learn --example`")?;
        return common.output.write(&program(course.lesson(), number.get())?).map(|()| Verdict::Pass);
    }
    let is_taken = common.output.is_interactive() && counter::is_readable() && !args.no_answers;
    let writer =
        handout::Writer::new(counter::is_readable(), common.output.ascii).with_answers(!args.no_answers);
    let take = |course| explore(script::classroom(), Some(course), None, common, has_mouse);
    match wanted {
        Wanted::Mystery => {
            let drawn = || fastrand::Rng::with_seed(clocks::wall_time() as u64).u64(1..=LARGEST_DRAWN_SEED);
            let case = Case::drawn(common.source.seed.unwrap_or_else(drawn));
            match is_taken {
                true => explore(case.scenario(), None, Some(Mystery::new(case)), common, has_mouse)?,
                false => common.output.present(&mystery::sheet::handout(&case, !args.no_answers))?,
            }
        }
        Wanted::List if is_taken => take(Course::new(catalog::all()?, None))?,
        Wanted::Part(lessons) if is_taken => take(Course::new(lessons, None))?,
        Wanted::One(course) if is_taken => take(course)?,
        Wanted::List if !args.no_answers => {
            let advice =
                "Run `clockscope learn` in a terminal to take them, or `clockscope learn all` to read them.";
            common
                .output
                .present(&vec![handout::contents(&catalog::all()?), Block::Paragraph(advice.into())])?;
        }
        Wanted::List | Wanted::All => common.output.present(&writer.course(&catalog::all()?)?)?,
        Wanted::Part(lessons) => common.output.present(&writer.course(&lessons)?)?,
        Wanted::One(course) => common.output.present(&writer.lesson(course.lesson())?)?,
    }
    Ok(Verdict::Pass)
}

/// Built-in names and numbers come first, so `./ticks` is the way to a file of that name.
fn open(wanted: &Path, common: &Common) -> anyhow::Result<Wanted> {
    let (lessons, name) = (catalog::all()?, wanted.to_string_lossy());
    match catalog::part(&lessons, &name) {
        _ if name.eq_ignore_ascii_case("all") => Ok(Wanted::All),
        _ if name.eq_ignore_ascii_case("mystery") => Ok(Wanted::Mystery),
        Ok(part) if part.len() > 1 => Ok(Wanted::Part(part)),
        Ok(one) => {
            let position = lessons.iter().position(|lesson| lesson.number == one[0].number);
            Ok(Wanted::One(Course::new(lessons, position)))
        }
        Err(unknown) if name != "-" && !name.contains(['.', '/']) && !wanted.exists() => {
            let names = lessons.iter().map(|lesson| lesson.name.as_str()).collect::<Vec<_>>().join(", ");
            Err(BadInput::from(format!(
                "there is no lesson '{}'; choose from {names}, their numbers 1-{}, all, mystery, or a file",
                text::excerpt(unknown),
                lessons.len()
            )))
        }
        Err(_) => {
            let lesson =
                file::load(wanted).map_err(|mistake| BadInput::from(format!("lesson {name}: {mistake}")))?;
            common.protect(lesson.scenario_files.iter().map(PathBuf::as_path).chain([wanted]))?;
            Ok(Wanted::One(Course::new(vec![lesson], Some(0))))
        }
    }
}

fn program(lesson: &Lesson, number: usize) -> anyhow::Result<String> {
    let example = lesson.examples().nth(number - 1).ok_or_else(|| {
        let count = crate::app::base::show::counted(lesson.examples().count() as u64, "example");
        BadInput::from(format!("the lesson '{}' has {count}", lesson.name))
    })?;
    Ok(example.program())
}

fn explore(
    scenario: Scenario,
    course: Option<Course>,
    mystery: Option<Mystery>,
    common: &Common,
    has_mouse: bool,
) -> anyhow::Result<()> {
    let origin = Origin::Simulated { selection: Selection::Usual, scenario };
    let mut engine = Engine::start(&origin, Plan::Explore, Settings::new(Scope::Everything))?;
    if mystery.is_some() {
        engine.command(mystery::WATCHING)?;
    }
    let look = common.output.look();
    let options = Options { look, duration: None, course, mystery, view: Default::default(), has_mouse };
    if let Some(signal) = tui::run(engine, options)?.signal {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(())
}
