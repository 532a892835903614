//! The handlers and operator operations of nixie, over low-level ports.
