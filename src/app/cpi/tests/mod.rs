//! The parts together: on programs written out byte by byte, and on this machine.

mod live;
pub mod recorded;
#[cfg(target_arch = "x86_64")]
mod stepped;

use super::Profile;

/// Every total that is null has a reason, and JSON gives the profile back.
fn assert_well_formed(profile: &Profile) {
    let json = serde_json::to_value(profile).unwrap();
    for (key, value) in json["total"].as_object().unwrap() {
        assert_eq!(value.is_null(), profile.unmeasured.contains_key(key), "{key}: {:?}", profile.unmeasured);
    }
    assert_eq!(&serde_json::from_value::<Profile>(json).unwrap(), profile);
}
