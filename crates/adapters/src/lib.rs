//! The ports of nixie on AWS and HTTP.
