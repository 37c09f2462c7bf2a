//! Stamps the build time, which `srvr` reports and some clients insist on.

use std::env;
use std::time::{Duration, SystemTime};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=SOURCE_DATE_EPOCH");
    let built = env::var("SOURCE_DATE_EPOCH").map_or(SystemTime::now(), |seconds| {
        let seconds = seconds.parse().expect("SOURCE_DATE_EPOCH is a number of seconds");
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    });
    let iso = humantime::format_rfc3339_seconds(built).to_string();
    let (year, month, day, time) = (&iso[..4], &iso[5..7], &iso[8..10], &iso[11..16]);
    // The only order that the Go client parses.
    println!("cargo::rustc-env=ZAB_BUILT_ON={month}/{day}/{year} {time} UTC");
}
