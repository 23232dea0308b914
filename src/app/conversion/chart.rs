//! The error of a conversion, against its bit shift, its modulus and the interval converted.

use super::budget::error_over;
use super::overflow::Overflowing;
use super::solve::ROUND_MODULI;
use super::trade_off::AtShift;
use crate::app::base::chart::axis::{Axis, Scale};
use crate::app::base::chart::model::{Chart, Point, Role, Shape};
use crate::app::base::show;
use crate::counter::conversion::Converter;
use crate::counter::units::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, Nanos, SECOND, YEAR};

/// The wrapped result is plotted at this many intervals, up to twice the modulus.
const WRAPPED_POINTS: i64 = 400;
/// The name of the line for the error of the calibration.
const FREQUENCY_ERROR: &str = "frequency's error";

fn time_axis(name: &str) -> Axis {
    let ticks = [SECOND, YEAR, HOUR, MILLISECOND, DAY, MINUTE].map(|nanos| nanos as f64);
    Axis::new(Scale::Log, (MILLISECOND as f64, YEAR as f64), ticks, |nanos| {
        show::time(nanos).replace("24 h", "1 d")
    })
    .named(name)
}

/// The error in a day and the time until a product overflows, which are both times and so share an axis.
/// The lines are those of `like`'s scheme and modulus.
pub fn against_shift(like: &Converter, chosen: AtShift) -> Chart {
    const USUAL_LAST_SHIFT: u32 = 40;
    const TIMES: (f64, f64) = (1.0, 1_000.0 * YEAR as f64);
    let last = (chosen.shift + 8).clamp(USUAL_LAST_SHIFT, 64);
    let ticks = [SECOND, YEAR, MICROSECOND, HOUR, MILLISECOND].map(|nanos| nanos as f64);
    let mut chart = Chart::new(
        "Bit shift: error against overflow",
        Axis::new(Scale::Linear, (0.0, last.into()), (0..=64).step_by(8).map(f64::from), show::number)
            .named("bit shift"),
        Axis::new(Scale::Log, TIMES, ticks, show::time).named("time"),
    );
    let all: Vec<AtShift> = (0..=last).filter_map(|shift| AtShift::instead(like, shift)).collect();
    let error = |at: &AtShift| Point { x: at.shift.into(), y: error_over(at.error_ppb, DAY as f64) };
    let range = |at: &AtShift| Point { x: at.shift.into(), y: at.product_holds };
    chart.line(Role::OtherData, all.iter().map(range));
    chart.line(Role::Data, all.iter().map(error));
    // Both lines fall, which leaves these two corners free.
    chart.label(Role::OtherData, Point { x: last.into(), y: TIMES.1 }, "one multiply overflows");
    chart.label(Role::Data, Point { x: 0.0, y: TIMES.0 }, "error after a day");
    chart.add(Role::OtherData, Shape::Dot(range(&chosen)));
    chart.add(Role::Data, Shape::Dot(error(&chosen)));
    chart
}

/// `None` for a scheme that has no modulus. With a `shift` that was set by hand, the line ends where that overflows.
pub fn against_modulus(
    chosen: &Converter,
    shift: Option<u32>,
    calibration_ppb: Option<f64>,
) -> Option<Chart> {
    if !chosen.scheme.has_modulus() {
        return None;
    }
    let errors = Axis::new(Scale::Log, (1e-2, 1e7), [1.0, 1e6, 1e3], |ppb| {
        show::count(ppb as u64).replace("1,000", "1 k")
    });
    let mut chart =
        Chart::new("Error by time that a multiply spans", time_axis("modulus"), errors.named("error, ns/s"));
    if let Some(y) = calibration_ppb {
        chart.add(Role::OtherData, Shape::Level { y });
        chart.label(Role::OtherData, Point { x: YEAR as f64, y }, FREQUENCY_ERROR);
    }
    let point = |converter: Converter| Point { x: converter.modulus as f64, y: converter.error_ppb().abs() };
    let with_modulus = |modulus| Converter::new(chosen.scheme, chosen.hz, modulus, shift).ok();
    chart.line(Role::Data, ROUND_MODULI.into_iter().filter_map(with_modulus).map(point));
    chart.add(Role::Chosen, Shape::Dot(point(*chosen)));
    Some(chart)
}

/// The worst error up to each interval. It ends where the converter overflows.
fn worst_errors(converter: &Converter) -> Vec<Point> {
    let last = (converter.range() as Nanos).min(YEAR);
    let intervals = ROUND_MODULI.into_iter().filter(|&interval| interval < last).chain([last]);
    let point = |interval| Some(Point { x: interval as f64, y: converter.worst_error(interval)? });
    intervals.filter_map(point).collect()
}

fn error_by_interval(title: &str) -> Chart {
    Chart::new(
        title,
        time_axis("interval"),
        Axis::new(Scale::Log, (0.5, 1e12), [1.0, 1e9, 1e3, 1e6], show::time).named("worst error"),
    )
}

/// One converter's rounding error, beside the error of its frequency.
pub fn against_interval(chosen: &Converter, calibration_ppb: Option<f64>) -> Chart {
    let mut chart = error_by_interval("Error by the interval converted");
    if let Some(ppb) = calibration_ppb {
        let point = |interval| Point { x: interval as f64, y: error_over(ppb, interval as f64) };
        chart.line(Role::OtherData, ROUND_MODULI.map(point));
        chart.label(Role::OtherData, point(MINUTE), FREQUENCY_ERROR);
    }
    let points = worst_errors(chosen);
    if let Some(&end) = points.last() {
        chart.label(
            Role::Data,
            end,
            if end.x < YEAR as f64 { "× rounding, until it overflows" } else { "rounding" },
        );
    }
    chart.line(Role::Data, points);
    chart
}

/// The chosen converter over the others. A cross marks where one overflows.
pub fn schemes_against_interval(chosen: &Converter, all: &[Converter]) -> Chart {
    let mut chart = error_by_interval("Worst error against interval");
    for converter in all.iter().filter(|other| other.scheme != chosen.scheme).chain([chosen]) {
        let (points, is_chosen) = (worst_errors(converter), converter == chosen);
        if let Some(&end) = points.last() {
            let name = format!("{}{}", if end.x < YEAR as f64 { "× " } else { "" }, converter.scheme.name());
            chart.label(if is_chosen { Role::Chosen } else { Role::Reference }, end, name);
        }
        chart.line(if is_chosen { Role::Data } else { Role::Reference }, points);
    }
    chart
}

/// What comes out of a product that wraps, beside what should.
pub fn wrapped_result(overflowing: &Overflowing) -> Chart {
    let longest = overflowing.sound.modulus.saturating_mul(2);
    let ticks = [0, 4, 2, 1, 3].map(|quarters| longest as f64 * f64::from(quarters) / 4.0);
    let axis = |name| Axis::new(Scale::Linear, (0.0, longest as f64), ticks, show::time).named(name);
    let mut chart = Chart::new("Result against interval", axis("true interval"), axis("result"));
    chart.line(Role::Data, [0.0, longest as f64].map(|x| Point { x, y: x }));
    let point = |step| {
        let interval = (longest as f64 * step as f64 / WRAPPED_POINTS as f64) as Nanos;
        Some(Point { x: interval as f64, y: overflowing.result_for(interval)? as f64 })
    };
    chart.line(Role::Bad, (0..=WRAPPED_POINTS).filter_map(point));
    chart.explain(Role::Data, "true");
    chart.explain(Role::Bad, "wrapped");
    chart
}
