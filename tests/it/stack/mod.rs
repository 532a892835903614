//! The real functions and the real `nixie` on a local stack.
