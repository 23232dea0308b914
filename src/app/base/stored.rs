//! How the core's types are stored in recordings and reports, beyond those of a saved calibration.
//!
//! Files outlive releases: add a field only with a default, and rename none.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::counter::clocksource::Clocksource;
use crate::counter::conversion::Scheme;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::methods::{CalibrationMethod, ShiftMethod};
use crate::counter::observation::{CpuPair, CrossTimestamp, LocalBurst, OrderStats, OrderedReads, PairBurst};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{Nanos, Ticks};
use crate::stored::{StoredShiftMethod, stored};

stored!(CpuSet as Vec<CpuId>);
stored!(CpuPair as (CpuId, CpuId));
stored!(OrderedReads as (Ticks, Ticks));
stored!(Clocksource as String);
stored!(OrderStats like StoredOrderStats);
stored!(PairBurst like StoredPairBurst);
stored!(LocalBurst like StoredLocalBurst);
stored!(SystemClock like StoredSystemClock);
stored!(CalibrationMethod like StoredCalibrationMethod);
stored!(Scheme like StoredScheme);

fn described(mut schema: Schema, description: &str) -> Schema {
    schema.insert("description".into(), description.into());
    schema
}

/// Gives each type the JSON Schema of its stored form.
macro_rules! schemas {
    ($($type:ident like $form:ty $(: $description:literal)?),+) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                let schema = <$form>::json_schema(generator);
                $(let schema = described(schema, $description);)?
                schema
            }
        }
    )+};
}

schemas! {
    CpuSet like Vec<CpuId>: "CPU numbers in rising order.",
    ShiftMethod like StoredShiftMethod,
    CalibrationMethod like StoredCalibrationMethod,
    Scheme like StoredScheme
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "OrderStats")]
struct StoredOrderStats {
    reads: u32,
    violations: u32,
    closest: OrderedReads,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "PairBurst")]
struct StoredPairBurst {
    cpus: CpuPair,
    took: Nanos,
    there: OrderStats,
    back: OrderStats,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "LocalBurst")]
struct StoredLocalBurst {
    cpu: CpuId,
    start: CrossTimestamp,
    end: CrossTimestamp,
    reads: OrderStats,
    step: Option<u32>,
    #[serde(default)]
    interrupted: Nanos,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    reference_stood_still: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SystemClock", rename_all = "kebab-case")]
enum StoredSystemClock {
    Realtime,
    Monotonic,
    MonotonicRaw,
    Boottime,
    Tai,
    RealtimeCoarse,
    MonotonicCoarse,
    ProcessCputime,
    ThreadCputime,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(remote = "CalibrationMethod", rename_all = "kebab-case")]
enum StoredCalibrationMethod {
    Fit,
    Mean,
    Median,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Scheme", rename_all = "kebab-case")]
enum StoredScheme {
    /// Whole moduli and the remainder are converted apart, in 64 bits.
    Split,
    /// One 64-bit multiply and shift, which overflows past the modulus.
    Single,
    /// `split`, from a frequency held as whole ticks per millisecond.
    PerMs,
    /// One multiply and shift with a 32-bit multiplier, as Linux clocksources do.
    Kernel,
    /// A 128-bit product.
    Wide,
    Float,
    /// A 128-bit division: the truth, rounded down.
    Exact,
}
