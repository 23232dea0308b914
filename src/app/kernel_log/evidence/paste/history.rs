//! Puts what one host logged in the order of time, and cuts it into boots.
//!
//! People paste several logs one after another, so a line may stand above the start of its own boot. It is put down to
//! an earlier boot only if its time shows that.

use std::cmp::Ordering;

use super::statement::{Entry, Statement, Writer};
use crate::app::kernel_log::evidence::boots::{certain_step, put_in_order};

/// Oldest first, and at least one. Each starts with [`Statement::Boot`] if the log shows its start.
pub fn boots(mut entries: Vec<Entry>) -> Vec<Vec<Entry>> {
    // A clock that is set back again and again turns half of the pairs round, and still ends later than it began.
    let date = |entry: &Entry| entry.prefix.stamp.date;
    let ends = entries.iter().find_map(date).zip(entries.iter().rev().find_map(date));
    let runs_forward =
        ends.and_then(|(first, last)| certain_step(first, last)).is_some_and(|seconds| seconds > 0);
    put_in_order(&mut entries, if runs_forward { |_, _| Ordering::Less } else { order });
    let (mut boots, mut boot, mut unplaced) = (Vec::new(), Vec::<Entry>::new(), Vec::new());
    let mut follows_marker = false;
    for entry in entries {
        if entry.statement == Statement::Reboot {
            follows_marker = true;
            continue;
        }
        let ids = boot.last().and_then(|last| last.prefix.boot).zip(entry.prefix.boot);
        let is_marked = std::mem::take(&mut follows_marker) || ids.is_some_and(|(last, next)| last != next);
        let starts = entry.statement == Statement::Boot;
        if starts && boot.iter().all(|known| matches!(known.statement, Statement::Boot | Statement::Guest(_)))
        {
            boot.retain(|known| known.statement != Statement::Boot);
        } else if is_marked || starts {
            let (earlier, unsure): (Vec<_>, Vec<_>) =
                boot.drain(..).partition(|old| is_before(old, &entry, is_marked));
            boots.extend((!earlier.is_empty()).then_some(earlier));
            unplaced.extend(unsure);
        }
        boot.push(entry);
    }
    boot.extend(unplaced);
    boots.push(boot);
    boots
}

/// Whether an entry is certain to be from before the boot that `first` starts.
fn is_before(entry: &Entry, first: &Entry, is_marked: bool) -> bool {
    let (stamp, start) = (entry.prefix.stamp, first.prefix.stamp);
    match (stamp.date, start.date) {
        _ if entry.writer == Writer::Kernel && first.statement == Statement::Boot => true,
        (Some(date), Some(start)) => {
            is_marked || certain_step(date, start).is_some_and(|seconds| seconds >= 0)
        }
        (None, None) => is_marked || (stamp.uptime_s.is_some() && start.uptime_s.is_some()),
        _ => false,
    }
}

fn order(upper: &Entry, lower: &Entry) -> Ordering {
    let (upper_stamp, lower_stamp) = (upper.prefix.stamp, lower.prefix.stamp);
    // A line that tells of a step back is dated before the one above it.
    if lower.statement.step().is_some_and(|step| step.is_back()) && lower.statement != upper.statement {
        return Ordering::Equal;
    }
    let by_date =
        upper_stamp.date.zip(lower_stamp.date).and_then(|(upper, lower)| certain_step(lower, upper));
    let by_uptime = || match (upper_stamp.uptime_s, lower_stamp.uptime_s) {
        (Some(above), Some(below)) if lower.statement != Statement::Boot => above.total_cmp(&below),
        _ => Ordering::Equal,
    };
    by_date.unwrap_or(0).cmp(&0).then_with(by_uptime)
}
