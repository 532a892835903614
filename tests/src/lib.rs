//! The integration tests of nixie.
