//! Keeps separate faults separate, and their number small enough to read.

/// Of one kind of fault, at most this many get a finding of their own. The rest share one.
pub const MOST_SEPARATE: usize = 8;

/// Sorts items into groups of like ones, each of which is like the first of its group.
/// Groups beyond [`MOST_SEPARATE`] become one more.
pub fn group_alike<T>(items: impl IntoIterator<Item = T>, is_alike: impl Fn(&T, &T) -> bool) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        match groups.iter().take(MOST_SEPARATE).position(|group| is_alike(&group[0], &item)) {
            Some(index) => groups[index].push(item),
            None if groups.len() > MOST_SEPARATE => groups[MOST_SEPARATE].push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}
