//! Leap seconds, in words.

use crate::app::base::words::Words;
use crate::app::kernel_log::evidence::Leap;
use crate::app::kernel_log::evidence::paste::Writer;

pub fn leap_clause(leap: Leap) -> &'static str {
    match leap {
        Leap::Inserted => "inserted a leap second, which sets wall time back by 1 s",
        Leap::Deleted => "deleted a leap second, which sets wall time ahead by 1 s",
        Leap::Applied => "applied a leap second",
        Leap::Announced => "announced a leap second",
    }
}

pub fn leap_second(writer: Writer, leap: Leap) -> Words {
    Words::new(leap_sentence(writer, leap))
        .evidence("Its log or its output says so.")
        .cause("UTC gains or loses a second at midnight. In kernels before 3.5, timers could then fire early and keep the CPUs busy.")
        .advice("Nothing is needed, unless the load rose at that moment: then set the time once, with `date -s now`. Time intervals with a monotonic clock.")
}

pub fn leap_sentence(writer: Writer, leap: Leap) -> String {
    format!("{} {}.", if writer == Writer::Kernel { "The kernel" } else { writer.name() }, leap_clause(leap))
}
