//! What a run of a row yields, and how several runs become one figure.

/// One measurement. Times are in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// In the unit of the row's goal.
    pub value: f64,
    /// Of several runs: the highest value less the lowest, as a share of the median.
    pub spread: Option<f64>,
    /// For rows that run a load.
    pub costs: Option<Costs>,
    /// For failover rows: whether the writer's connection stayed open.
    pub client_kept: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Costs {
    pub p50_latency: f64,
    pub p99_latency: f64,
    pub p999_latency: f64,
    /// Per operation, over all three servers.
    pub server_cpu: f64,
    /// Per operation.
    pub generator_cpu: f64,
}

impl Sample {
    pub fn of(value: f64) -> Self {
        Self { value, ..Self::default() }
    }

    /// The median of each figure. A client counts as kept only if it was in every run.
    pub fn median(runs: &[Self]) -> Self {
        let costs: Option<Vec<Costs>> = runs.iter().map(|run| run.costs).collect();
        let value = median(runs, |run| run.value);
        let extreme = |pick| runs.iter().map(|run| run.value).fold(value, pick);
        let [lowest, highest] = [f64::min, f64::max].map(extreme);
        Self {
            value,
            spread: (runs.len() > 1).then(|| (highest - lowest) / value),
            costs: costs.map(|costs| Costs {
                p50_latency: median(&costs, |run| run.p50_latency),
                p99_latency: median(&costs, |run| run.p99_latency),
                p999_latency: median(&costs, |run| run.p999_latency),
                server_cpu: median(&costs, |run| run.server_cpu),
                generator_cpu: median(&costs, |run| run.generator_cpu),
            }),
            client_kept: runs.iter().filter_map(|run| run.client_kept).min(),
        }
    }
}

fn median<T>(runs: &[T], figure: impl Fn(&T) -> f64) -> f64 {
    let mut values: Vec<f64> = runs.iter().map(figure).collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_outliers_but_not_a_dropped_client() {
        let run = |value, kept| Sample { client_kept: Some(kept), ..Sample::of(value) };
        let runs = [run(91.0, true), run(1.0, false), run(3.0, true)];
        assert_eq!(Sample::median(&runs), Sample { spread: Some(30.0), ..run(3.0, false) });
        assert_eq!(Sample::median(&runs[..1]).spread, None);
        assert_eq!(Sample::median(&runs[1..]).value, 2.0);
    }
}
