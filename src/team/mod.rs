//! Who speaks next in a team, and who has declared their work over.

pub(crate) mod completion;
pub(crate) mod turns;
