//! Line charts.

use super::markup::{colour, escape, label, line, shortened, svg};

/// One line.
#[derive(Clone, Debug)]
pub(super) struct Series {
    pub name: String,
    pub colour: usize,
    pub points: Vec<(f64, f64)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Chart {
    pub title: String,
    pub x_label: &'static str,
    pub y_label: &'static str,
    pub series: Vec<Series>,
    /// The name of each colour.
    pub legend: Vec<String>,
    /// Where to draw a dashed upright line.
    pub mark: Option<f64>,
    /// Values that the y axis has to reach.
    pub y_includes: Vec<f64>,
    pub small: bool,
}

/// A linear map from values to pixels, with round values for ticks.
struct Axis {
    low: f64,
    high: f64,
    pixels: (f64, f64),
}

impl Axis {
    fn new(values: impl Iterator<Item = f64>, pixels: (f64, f64)) -> Self {
        let (low, high) = values
            .filter(|value| value.is_finite())
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
                (low.min(value), high.max(value))
            });
        let low = if low.is_finite() { low } else { 0.0 };
        Self {
            low,
            high: if high - low > 1e-6 * (1.0 + low.abs()) {
                high
            } else {
                low + 1.0 + low.abs() * 1e-3
            },
            pixels,
        }
    }

    fn place(&self, value: f64) -> f64 {
        self.pixels.0
            + (value.clamp(self.low, self.high) - self.low) / (self.high - self.low)
                * (self.pixels.1 - self.pixels.0)
    }

    /// About one tick in every 45 pixels.
    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let rough = (self.high - self.low) * 45.0 / (self.pixels.1 - self.pixels.0).abs();
        let power = 10f64.powf(rough.log10().floor());
        let step = power
            * [1.0, 2.0, 5.0]
                .into_iter()
                .find(|&multiple| multiple * power >= rough)
                .unwrap_or(10.0);
        let digits = (-step.log10().floor()).max(0.0) as usize;
        let (first, last) = (
            (self.low / step - 1e-9).ceil() as i64,
            (self.high / step + 1e-9).floor() as i64,
        );
        (first..=last).map(move |tick| {
            (
                self.place(tick as f64 * step),
                format!("{:.digits$}", tick as f64 * step),
            )
        })
    }
}

/// A legend's names are cut to this many letters, each of about this width.
const MOST_LETTERS: usize = 14;
const LETTER: f64 = 6.0;

impl Chart {
    pub fn to_svg(&self) -> String {
        let (width, height, left) = if self.small {
            (232.0, 170.0, 30.0)
        } else {
            (480.0, 300.0, 56.0)
        };
        let rows = if self.small { 10 } else { 16 };
        let columns = self.legend.len().div_ceil(rows) as f64;
        let letters = self
            .legend
            .iter()
            .map(|name| name.chars().count())
            .fold(4, usize::max)
            .min(MOST_LETTERS);
        let column_width = 40.0 + LETTER * (letters - 4) as f64;
        let (top, bottom, right) = (
            26.0,
            height - 36.0,
            width - 10.0 - if columns > 0.0 { 36.0 } else { 0.0 },
        );
        let points = || self.series.iter().flat_map(|series| &series.points);
        let x = Axis::new(points().map(|point| point.0), (left, right));
        let y = Axis::new(
            points()
                .map(|point| point.1)
                .chain(self.y_includes.iter().copied()),
            (bottom, top),
        );

        let mut body = label(
            left,
            15.0,
            "start",
            " font-weight=\"600\" font-size=\"12\"",
            &shortened(&self.title, if self.small { 28 } else { 64 }),
        );
        for (at, text) in y.ticks() {
            body += &(line((left, at), (right, at), "stroke=\"#e6e6e6\"")
                + &label(left - 5.0, at + 4.0, "end", "", &text));
        }
        for (at, text) in x.ticks() {
            body += &(line((at, bottom), (at, bottom + 4.0), "stroke=\"#888\"")
                + &label(at, bottom + 16.0, "middle", "", &text));
        }
        body += &line((left, bottom), (right, bottom), "stroke=\"#888\"");
        body += &label(
            (left + right) / 2.0,
            height - 5.0,
            "middle",
            " fill=\"#555\"",
            self.x_label,
        );
        if !self.small {
            body += &label(
                -(top + bottom) / 2.0,
                13.0,
                "middle",
                " fill=\"#555\" transform=\"rotate(-90)\"",
                self.y_label,
            );
        }
        if let Some(mark) = self.mark {
            body += &line(
                (x.place(mark), top),
                (x.place(mark), bottom),
                "stroke=\"#222\" stroke-dasharray=\"4 3\"",
            );
        }
        let thickness = if self.series.len() > 40 { 1.0 } else { 1.7 };
        for Series {
            name,
            colour: index,
            points,
        } in &self.series
        {
            let points: Vec<String> = points
                .iter()
                .map(|point| format!("{:.1},{:.1}", x.place(point.0), y.place(point.1)))
                .collect();
            body += &format!(
                "<polyline points=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"{thickness}\"><title>{}</title></polyline>\n",
                points.join(" "),
                colour(*index),
                escape(name)
            );
        }
        for (index, name) in self.legend.iter().enumerate() {
            let (at_x, at_y) = (
                right + 6.0 + column_width * (index / rows) as f64,
                top + 4.0 + (bottom - top + 14.0) / rows as f64 * (index % rows) as f64,
            );
            body += &line(
                (at_x, at_y),
                (at_x + 10.0, at_y),
                &format!("stroke=\"{}\" stroke-width=\"3\"", colour(index)),
            );
            body += &label(
                at_x + 13.0,
                at_y + 4.0,
                "start",
                "",
                &shortened(name, letters),
            );
        }
        svg(
            width + (column_width * columns - 40.0).max(0.0),
            height,
            &self.title,
            &body,
        )
    }
}
