//! The results as an SVG picture: one bar for each row, with its goal marked.

use std::fmt;

use super::rows::Goal;
use super::table::{Line, Table, digits};

const WIDTH: f64 = 900.0;
const PLOT_LEFT: f64 = 370.0;
const PLOT_RIGHT: f64 = 770.0;
const PLOT_TOP: f64 = 76.0;
const ROW_HEIGHT: f64 = 26.0;

/// The picture has a background of its own, since a page's theme need not be the reader's.
const STYLE: &str = "text{font:13px 'DejaVu Sans',Verdana,sans-serif;fill:#1f2328}\
    .title{font-size:16px;font-weight:bold}.card{fill:#fff;stroke:#8c959f}\
    .grid{stroke:#8c959f;stroke-opacity:.4}.goal{stroke:#1f2328;stroke-width:2.5}\
    .met{fill:#4493f8}.missed{fill:#e08a1e}\
    @media(prefers-color-scheme:dark){text{fill:#e6edf3}.card{fill:#0d1117}.goal{stroke:#e6edf3}}";

/// The rows that were measured on both sides.
pub struct Chart(Vec<Bar>);

/// Both figures say how many times better than ZooKeeper.
struct Bar {
    title: &'static str,
    ratio: f64,
    goal: f64,
    is_met: bool,
}

impl Bar {
    fn of(line: &Line) -> Option<Self> {
        let [zookeeper, zab] = line.samples();
        let (theirs, ours) = (zookeeper?.value, zab?.value);
        let (ratio, goal) = match line.row.goal {
            Goal::TimesTheRate(times) => (ours / theirs, times),
            Goal::FractionOfTheTime(divisor) => (theirs / ours, divisor),
            Goal::Memory(mib) => (theirs / ours, theirs / mib),
        };
        Some(Self { title: line.row.title, ratio, goal, is_met: line.verdict()? == "met" })
    }
}

impl Chart {
    /// `None` if no row has a ratio.
    pub fn of(table: &Table) -> Option<Self> {
        let bars: Vec<Bar> = table.0.iter().filter_map(Bar::of).collect();
        (!bars.is_empty()).then_some(Self(bars))
    }

    /// The powers of two at the ends of the axis, which always includes parity.
    fn axis(&self) -> (i32, i32) {
        let powers = self.0.iter().flat_map(|bar| [bar.ratio, bar.goal]).map(f64::log2);
        powers.fold((0, 1), |(low, high), power| {
            (low.min(power.floor() as i32), high.max(power.ceil() as i32))
        })
    }
}

impl fmt::Display for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (low, high) = self.axis();
        let x_of = |ratio: f64| {
            let share = (ratio.log2() - f64::from(low)) / f64::from(high - low);
            (PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT)).round()
        };
        let bottom = PLOT_TOP + ROW_HEIGHT * self.0.len() as f64;
        let height = bottom + 36.0;
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>Zab against a tuned ZooKeeper</title>
<style>{STYLE}</style>
<rect class="card" x=".5" y=".5" width="{}" height="{}" rx="6"/>
<text class="title" x="20" y="32">How many times better than a tuned ZooKeeper</text>
<text x="20" y="55">Higher rate, or less time or memory. Logarithmic scale.</text>
<path class="goal" d="M560 41v20"/><text x="568" y="55">goal</text>
<rect class="met" x="620" y="44" width="14" height="14"/><text x="640" y="55">met</text>
<rect class="missed" x="690" y="44" width="14" height="14"/><text x="710" y="55">missed</text>"#,
            WIDTH - 1.0,
            height - 1.0,
        )?;
        for tick in (low..=high).map(|power| 2f64.powi(power)) {
            let (x, y) = (x_of(tick), bottom + 18.0);
            writeln!(f, r#"<path class="grid" d="M{x} {PLOT_TOP}V{bottom}"/>"#)?;
            writeln!(f, r#"<text x="{x}" y="{y}" text-anchor="middle">{tick}x</text>"#)?;
        }
        for (index, bar) in self.0.iter().enumerate() {
            let top = PLOT_TOP + ROW_HEIGHT * index as f64;
            let (parity, end, baseline) = (x_of(1.0), x_of(bar.ratio), top + 17.0);
            let (class, note) = if bar.is_met { ("met", "") } else { ("missed", " missed") };
            writeln!(
                f,
                r#"<text x="{}" y="{baseline}" text-anchor="end">{}</text>
<rect class="{class}" x="{}" y="{}" width="{}" height="14"/>
<path class="goal" d="M{} {}v20"/>
<text x="{}" y="{baseline}">{}x{note}</text>"#,
                PLOT_LEFT - 12.0,
                bar.title,
                parity.min(end),
                top + 6.0,
                (end - parity).abs(),
                x_of(bar.goal),
                top + 3.0,
                PLOT_RIGHT + 14.0,
                digits(bar.ratio),
            )?;
        }
        writeln!(f, "</svg>")
    }
}

#[cfg(test)]
mod tests {
    use super::super::rows::ROWS;
    use super::super::sample::Sample;
    use super::*;

    fn line(name: &str, zookeeper: Option<f64>, zab: f64) -> Line {
        let row = ROWS.into_iter().find(|row| row.name == name).unwrap();
        let outcome = |value| Ok(Sample::of(value));
        Line { row, zookeeper: zookeeper.map(outcome), zab: Some(outcome(zab)) }
    }

    #[test]
    fn a_longer_bar_is_better_in_every_unit_and_a_loss_points_left() {
        let lines = vec![
            line("set", Some(10.0), 5.0),
            line("kill", Some(16.0), 1.0),
            line("idle", Some(70.0), 7.0),
            line("get", None, 1.0),
        ];
        let chart = Chart::of(&Table(lines)).unwrap();
        let bars: Vec<_> = chart.0.iter().map(|bar| (bar.ratio, bar.goal, bar.is_met)).collect();
        assert_eq!(bars, [(0.5, 15.0, false), (16.0, 15.0, true), (10.0, 5.0, true)]);
        let svg = chart.to_string();
        assert!(svg.contains(r#"<rect class="missed" x="370" y="82" width="80""#), "{svg}");
        assert!(svg.contains(r#"<rect class="met" x="450" y="108" width="320""#), "{svg}");
    }
}
