//! The real handlers on the memory twins, with a paused clock.
