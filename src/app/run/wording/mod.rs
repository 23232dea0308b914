//! The words for what belongs to a run as a whole: its verdict, answers, events, gaps and limits. Nothing here decides.

pub mod answers;
pub mod bounds;
pub mod events;
pub mod findings;
pub mod gaps;
pub mod headline;
pub mod limits;
pub mod phrases;

pub use self::answers::answers;
pub use self::findings::findings;
pub use self::headline::headline;
