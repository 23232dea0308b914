//! The one median that the library and the program use.

/// `None` if there is no value.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    Some(values[values.len().checked_sub(1)? / 2].midpoint(values[values.len() / 2]))
}
