//! Fast Leader Election for Zab, free of I/O.
