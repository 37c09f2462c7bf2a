//! The program behind `integration/benchmark.sh`.

use std::process::ExitCode;

use clap::Parser;
use integration::benchmark::{self, Options};

fn main() -> ExitCode {
    benchmark::run(&Options::parse())
}
