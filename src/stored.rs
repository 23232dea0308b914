//! How the core's types are stored in a saved calibration. The core itself knows nothing of `serde`.
//!
//! Files outlive releases: add a field only with a default, and rename none.

use serde::{Deserialize, Serialize};

use crate::counter::methods::ShiftMethod;
use crate::counter::observation::{CrossTimestamp, Fractions};
use crate::counter::units::{Nanos, Ticks};

/// `TYPE as FORM` stores a type as a form that it converts to and from. `TYPE like MIRROR` stores it as its
/// `#[serde(remote)]` mirror says.
macro_rules! stored {
    ($type:ty as $form:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                <$form>::from(self.clone()).serialize(to)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <$form>::deserialize(from).map(Self::from)
            }
        }
    };
    ($type:ident like $mirror:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                <$mirror>::serialize(self, to)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <$mirror>::deserialize(from)
            }
        }
    };
}
pub(crate) use stored;

stored!(Fractions as (f32, f32));
stored!(CrossTimestamp like StoredCrossTimestamp);
stored!(ShiftMethod like StoredShiftMethod);

#[derive(Serialize, Deserialize)]
#[serde(remote = "CrossTimestamp")]
struct StoredCrossTimestamp {
    ticks: Ticks,
    nanos: Nanos,
    width: f32,
    fractions: Fractions,
}

/// How reads on two CPUs are put in a known order.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "app", derive(schemars::JsonSchema))]
#[serde(remote = "ShiftMethod", rename_all = "kebab-case")]
pub enum StoredShiftMethod {
    /// One CPU publishes its counter without pause while the other samples it. The tightest.
    Stream,
    /// Both CPUs claim sequence numbers by compare-and-swap.
    Cas,
    /// One thread hops between the CPUs. Some hundred times wider than the others.
    Switch,
}
