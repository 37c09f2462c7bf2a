//! What each backend costs, against plain TCP and the file log.

use std::io;

use super::Options;
use super::campaign::Campaign;
use super::rows::{Goal, Row};
use super::side::Side;
use super::table::{Outcome, failed, rate_cell};
use crate::process::{Backends, Peers, Store};

/// Each differs from the default in one thing, and should keep this percentage of each rate.
const RIVALS: [(&str, Backends, f64); 3] = [
    ("TLS", Backends(Peers::Tls, Store::File), 85.0),
    ("QUIC", Backends(Peers::Quic, Store::File), 60.0),
    ("RocksDB", Backends(Peers::Tcp, Store::RocksDb), 60.0),
];
const SECONDS: u64 = 2;

/// Prints the table, and returns whether every row was measured.
pub fn compare(options: &Options) -> io::Result<bool> {
    let is_rate = |row: &Row| matches!(row.goal, Goal::TimesTheRate(_));
    let rows = options.rows(is_rate, is_rate)?;
    let campaign = |name, on| Campaign::new(Side::zab(name, on, options), options, SECONDS);
    let mut default = campaign("TCP and files", Backends::default());
    let mut rivals = RIVALS.map(|(name, on, goal)| (campaign(name, on), goal));
    for experiments in [Campaign::throughput, Campaign::million] {
        experiments(&mut default, &rows);
        rivals.iter_mut().for_each(|(rival, _)| experiments(rival, &rows));
    }

    let titles = RIVALS.map(|(name, _, goal)| format!("{name} (goal: {goal}%)")).join(" | ");
    println!("| Workload (connections x in flight, value) | {} | {titles} |", default.name());
    println!("|---|--:|--:|--:|--:|");
    let mut is_complete = true;
    for row in &rows {
        let mut outcome = |campaign: &Campaign| {
            campaign.outcome(row).expect("the row has run").inspect_err(|_| is_complete = false)
        };
        let base = outcome(&default);
        let cells = rivals.each_ref().map(|(it, goal)| judge(row, &outcome(it), &base, *goal));
        println!("| {} | {} | {} |", row.title, cell(row, &base), cells.join(" | "));
    }
    Ok(is_complete)
}

fn cell(row: &Row, outcome: &Outcome) -> String {
    outcome.as_ref().map_or_else(|failure| failed(failure), |sample| rate_cell(sample, row))
}

fn judge(row: &Row, rival: &Outcome, base: &Outcome, goal: f64) -> String {
    let (Ok(sample), Ok(base)) = (rival, base) else { return cell(row, rival) };
    // Rounded down, so that a miss never shows the goal's own figure.
    let kept = (sample.value * 100.0 / base.value).floor();
    format!("{}: {kept}%, {}", cell(row, rival), if kept >= goal { "met" } else { "missed" })
}

#[cfg(test)]
mod tests {
    use super::super::rows::ROWS;
    use super::super::sample::Sample;
    use super::*;

    #[test]
    fn a_backend_is_judged_by_its_share_of_the_default_rate() {
        let judge = |rival, base| judge(&ROWS[0], &rival, &base, 60.0);
        let rate = |value| Ok(Sample::of(value));
        assert_eq!(judge(rate(600.0), rate(1000.0)), "600/s: 60%, met");
        assert_eq!(judge(rate(599.0), rate(1000.0)), "599/s: 59%, missed");
        assert_eq!(judge(rate(599.0), Err("why".into())), "599/s");
        assert_eq!(judge(Err("why".into()), rate(1000.0)), "FAILED: why");
    }
}
