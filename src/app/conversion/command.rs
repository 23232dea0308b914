//! `clockscope convert`

use super::audit::{self, Pair};
use super::emit::{self, Language};
use super::probe;
use super::report::answer::Answer;
use super::request::{Goal, Request};
use crate::app::base::format::Format;
use crate::app::base::id::Verdict;
use crate::app::base::show;
use crate::app::cli::args::Common;
use crate::app::cli::{measure, values};
use crate::app::report::Report;
use crate::app::run::engine::BadInput;
use crate::app::run::plan::Plan;
use crate::app::run::settings::{Provenance, Scope};
use crate::counter::conversion::{Converter, DEFAULT_MODULUS, Scheme};
use crate::counter::sys::counter;
use crate::counter::units::{Nanos, Ticks};
use crate::input::parse;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The counter's frequency, such as 2.6GHz [default: measure this machine's]
    #[arg(long, value_name = "F", value_parser = parse::hertz)]
    hz: Option<u64>,
    /// The longest interval that one multiplication must hold [default: 10s]
    #[arg(long, value_name = "D", value_parser = parse::duration)]
    modulus: Option<Nanos>,
    /// The bit shift in `(ticks * mult) >> shift` [default: the largest that does not overflow]
    #[arg(long, value_name = "N", value_parser = values::count_within(0, 127))]
    shift: Option<u32>,
    /// With --shift, audit a multiplier that someone else chose: its error, and its time to overflow
    #[arg(long, value_name = "M", value_parser = audit::read_mult, requires = "shift", conflicts_with_all = ["modulus", "range"])]
    mult: Option<u64>,
    /// How to do the arithmetic; the report compares all schemes [default: split; single with --mult]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = values::one_of(&Scheme::ALL, Scheme::name))]
    scheme: Option<Scheme>,
    /// A number of ticks to convert [default: those of one second]
    #[arg(long, value_name = "N", value_parser = parse::count)]
    ticks: Option<Ticks>,
    /// With --max-error, find a scheme that converts intervals up to this long, such as 30d
    #[arg(long, value_name = "D", value_parser = parse::duration, requires = "max_error", conflicts_with_all = ["modulus", "shift"])]
    range: Option<Nanos>,
    /// The rounding error that you accept over --range, such as 1us; or as a rate, such as 10ns/s or 10ppb
    #[arg(long, value_name = "D", value_parser = parse::AllowedError::read, requires = "range")]
    max_error: Option<parse::AllowedError>,
    /// Print code to paste, in place of the report
    #[arg(long, value_name = "LANGUAGE", ignore_case = true)]
    emit: Option<Code>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Code {
    /// A Rust function for this frequency
    Rust,
    /// A C function for this frequency
    C,
    /// A whole clock in Rust, for any frequency
    RustClock,
    /// A whole clock in C, for any frequency
    CClock,
}

impl Code {
    fn language(self) -> Language {
        if matches!(self, Self::Rust | Self::RustClock) { Language::Rust } else { Language::C }
    }
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    if args.emit.is_some() && common.output.format() != Format::Text {
        return Err(BadInput::from("--emit prints code, so it takes no other format"));
    }
    if let Some(code @ (Code::RustClock | Code::CClock)) = args.emit {
        return emit_clock(args, common, code.language());
    }
    if let Some(hz) = args.hz {
        common.source.allow_only(&[], "--hz, which measures nothing")?;
        return present(args, common, hz, Report::bare(&Provenance::default(), String::new()));
    }
    let origin = common.source.origin()?;
    measure::and_then(
        common,
        &origin,
        Plan::usual_calibration(),
        measure::settings(&origin, Scope::Calibration)?,
        |snapshot| {
            let report = Report::of(snapshot);
            match report.calibration.as_ref().map(|calibration| calibration.hz.round() as u64) {
                Some(hz) if args.emit.is_none() || report.verdict < Verdict::Inconclusive => {
                    present(args, common, hz, report)
                }
                _ if args.emit.is_some() => anyhow::bail!("{} Give the frequency with --hz.", report.summary),
                _ => common.output.report(&report),
            }
        },
    )
}

fn emit_clock(args: &Args, common: &Common, language: Language) -> anyhow::Result<Verdict> {
    const WHAT: &str = "a whole clock, which learns its frequency when it runs";
    common.source.allow_only(&[], WHAT)?;
    let flags = [
        ("--hz", args.hz.is_some()),
        ("--mult", args.mult.is_some()),
        ("--shift", args.shift.is_some()),
        ("--ticks", args.ticks.is_some()),
        ("--range", args.range.is_some()),
    ];
    if let Some((flag, _)) = flags.into_iter().find(|&(_, is_given)| is_given) {
        return Err(BadInput::from(format!("{flag} makes no sense with {WHAT}")));
    }
    let scheme = args.scheme.unwrap_or_default();
    let code = emit::clock(scheme, args.modulus.unwrap_or(DEFAULT_MODULUS), language).ok_or_else(|| {
        BadInput::from(format!("a whole clock uses the split or the wide scheme, not {}", scheme.name()))
    })?;
    common.output.write(&code)?;
    Ok(Verdict::Pass)
}

fn present(args: &Args, common: &Common, hz: u64, report: Report) -> anyhow::Result<Verdict> {
    let goal = match (args.range.zip(args.max_error), args.mult.zip(args.shift)) {
        (Some((range, max_error)), _) => Goal::Accuracy { range, max_error: max_error.over(range) },
        (_, Some((mult, shift))) => Goal::Audit(Pair { mult, shift }),
        _ => Goal::Parameters { modulus: args.modulus.unwrap_or(DEFAULT_MODULUS), shift: args.shift },
    };
    let request = Request { hz, scheme: args.scheme, goal };
    let answer = Answer::to(request, report.calibration.clone()).map_err(BadInput::from)?;
    let converter = answer.converter;
    if let Some(ticks) = args.ticks.filter(|&ticks| converter.convert(ticks).is_none()) {
        return Err(BadInput::from(format!(
            "{ticks} ticks would overflow the {} scheme, which holds up to {} ({})",
            converter.scheme.name(),
            converter.last_ticks(),
            show::time(converter.range()),
        )));
    }
    if let Some(code) = args.emit {
        let measured = report.calibration.as_ref().map(|_| emit::MEASURED_NOTE.to_owned());
        common.output.write(&emit::function(
            &converter,
            code.language(),
            report.banner().or(measured).as_deref(),
        ))?;
        return Ok(report.verdict);
    }
    let cost = |converter: &Converter| {
        counter::is_readable().then(|| (probe::cost(converter.formula) * 100.0).round() / 100.0)
    };
    let section = answer.section(args.ticks, cost);
    common.output.report(&answer.into_report(report, section))
}
