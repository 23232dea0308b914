//! Moving through a list of choices.

/// `position` moved by `by`, stopping at 0 and at `last`.
pub fn moved(position: usize, by: isize, last: usize) -> usize {
    position.min(last).saturating_add_signed(by).min(last)
}

/// The item `by` places after `current`. After the last comes the first again.
pub fn next_of<T: Copy + PartialEq>(all: &[T], current: T, by: isize) -> T {
    let position = all.iter().position(|&item| item == current).unwrap_or(0);
    all[(position as isize + by).rem_euclid(all.len() as isize) as usize]
}
