use super::bend::Bend;
use crate::observation::Tally;
use crate::sys::counter;
use crate::units::Ticks;

/// Checks each of one CPU's fenced reads against the one before.
pub struct Watch<'a> {
    pub bend: &'a mut Bend,
    pub reads: Tally,
    last: Option<Ticks>,
}

impl<'a> Watch<'a> {
    pub fn new(bend: &'a mut Bend) -> Self {
        Self { bend, reads: Tally::default(), last: None }
    }

    #[inline(always)]
    pub fn read(&mut self) -> Ticks {
        let ticks = self.bend.apply(counter::read_ordered());
        self.note(ticks)
    }

    #[inline(always)]
    pub fn note(&mut self, ticks: Ticks) -> Ticks {
        if let Some(last) = self.last.replace(ticks) {
            self.reads.note(last, ticks);
        }
        ticks
    }
}

/// Spends about `turns` cycles without touching shared memory.
#[inline(always)]
pub fn dawdle(turns: u32) {
    for turn in 0..turns {
        std::hint::black_box(turn);
    }
}
