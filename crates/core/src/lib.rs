//! The rules of nixie, with no I/O.
