//! The three Lambda functions of nixie.
