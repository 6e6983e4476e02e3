//! The posterior's mean and covariance with many traits, by expectation propagation.
//!
//! Points in trait space grow too sparse there, above all where steep items make the posterior
//! lopsided. But the likelihood is a product of sites that each vary along one line: all the
//! items of one trait, or one item with several. Each site gets a normal stand-in, which is refined
//! until putting the true site in its place would change neither the mean nor the variance.

use std::sync::LazyLock;

use crate::kernel::small::{add_scaled, inner};
use crate::kernel::{dot, exponentiate};
use crate::models::{Order, Prepared, Terms, add_response, sparse_eta};
use crate::samplers::Centring;

/// A site is tabulated at this many even steps, out to this many standard deviations on each side.
const NODES: usize = 40;
const REACH: f64 = 8.0;
/// The sweeps end when one moves the mean by less than this many standard errors.
const SETTLED: f64 = 0.002;
const MOST_SWEEPS: usize = 30;
/// All sites move at once, which can overshoot. After this many sweeps they move half of the way.
const FULL_SWEEPS: usize = 4;
/// Keeps a site's variance positive where it is a step between two nodes.
const LEAST_VARIANCE: f64 = 1e-3;

/// The nodes in standard units, their squares, and the weights that give a function's mean slope
/// and its mean downward curvature under a standard normal.
struct Grid {
    nodes: [f64; NODES],
    squares: [f64; NODES],
    slope: [f64; NODES],
    curvature: [f64; NODES],
}

static GRID: LazyLock<Grid> = LazyLock::new(|| {
    let nodes: [f64; NODES] =
        std::array::from_fn(|at| REACH * (2.0 * at as f64 / (NODES - 1) as f64 - 1.0));
    let density = |z: f64| (-z * z / 2.0).exp();
    let total: f64 = nodes.into_iter().map(density).sum();
    Grid {
        nodes,
        squares: nodes.map(|z| z * z),
        slope: nodes.map(|z| z * density(z) / total),
        curvature: nodes.map(|z| (1.0 - z * z) * density(z) / total),
    }
});

/// The line along which a site varies.
#[derive(Clone, Copy, Debug)]
enum Line {
    Trait([(usize, f64); 1]),
    /// The eta of this cell's item.
    Item(u32),
}

impl Line {
    fn direction<'a>(&'a self, model: &'a Prepared) -> &'a [(usize, f64)] {
        match self {
            Self::Trait(direction) => direction,
            Self::Item(cell) => model.cell(*cell).1,
        }
    }

    /// The mean and variance along the line, under a normal approximation.
    fn marginal(&self, model: &Prepared, normal: &Centring<f64>) -> (f64, f64) {
        let (direction, size) = (self.direction(model), normal.mean.len());
        let variance = direction
            .iter()
            .map(|&(k, a)| a * sparse_eta(direction, &normal.covariance[k * size..]));
        (
            sparse_eta(direction, &normal.mean),
            variance.sum::<f64>().max(f64::MIN_POSITIVE),
        )
    }
}

/// One factor of the likelihood, in units z of `scale` from `centre` along its line.
#[derive(Clone, Debug)]
struct Site {
    line: Line,
    centre: f64,
    scale: f64,
    log_likelihood: [f64; NODES],
    /// Its stand-in is exp(shift z - precision z^2 / 2).
    shift: f64,
    precision: f64,
}

impl Site {
    fn new(line: Line, model: &Prepared, normal: &Centring<f64>) -> Self {
        let (centre, variance) = line.marginal(model, normal);
        Self {
            line,
            centre,
            scale: variance.sqrt(),
            log_likelihood: [0.0; NODES],
            shift: 0.0,
            precision: 0.0,
        }
    }

    /// Moves the stand-in by `share` of the way to that which matches the true site's moments.
    fn refine(&mut self, model: &Prepared, normal: &Centring<f64>, share: f64) {
        let grid = &*GRID;
        let (mean, variance) = self.line.marginal(model, normal);
        let whole_precision = self.scale * self.scale / variance;
        // What the prior and all the other sites say.
        let other_precision = (whole_precision - self.precision).max(0.0);
        let other_shift = whole_precision * (mean - self.centre) / self.scale - self.shift;

        let mut weights = self.log_likelihood;
        add_scaled(&mut weights, other_shift, &grid.nodes);
        add_scaled(&mut weights, -other_precision / 2.0, &grid.squares);
        let peak = weights.into_iter().fold(
            f64::MIN,
            |peak, value| if value > peak { value } else { peak },
        );
        weights = weights.map(|value| value - peak);
        exponentiate(&mut weights);
        let total: f64 = weights.iter().sum();
        let mean = dot(&weights, &grid.nodes) / total;
        let variance = (dot(&weights, &grid.squares) / total - mean * mean).max(LEAST_VARIANCE);

        let precision = (variance.recip() - other_precision).max(0.0);
        let shift = mean * (other_precision + precision) - other_shift;
        if shift.is_finite() {
            self.precision += share * (precision - self.precision);
            self.shift += share * (shift - self.shift);
        }
    }
}

/// Buffers for one thread.
#[derive(Debug, Default)]
pub(super) struct Propagation {
    sites: Vec<Site>,
    terms: Terms,
    precision: Vec<f64>,
}

impl Propagation {
    /// Leaves the posterior's mean, its covariance and that one's root in `normal`.
    pub fn run(&mut self, model: &Prepared, cells: &[u32], normal: &mut Centring<f64>) {
        normal.start_at_prior(model);
        normal.find_centre(model, cells);
        normal.invert();
        self.tabulate(model, cells, normal);
        self.combine(model, normal);
        for sweep in 0..MOST_SWEEPS {
            let share = if sweep < FULL_SWEEPS { 1.0 } else { 0.5 };
            for site in &mut self.sites {
                site.refine(model, normal, share);
            }
            if self.combine(model, normal) < SETTLED * SETTLED * normal.mean.len() as f64 {
                break;
            }
        }
    }

    /// Makes the sites, each with the parabola that is closest to it as its first stand-in.
    fn tabulate(&mut self, model: &Prepared, cells: &[u32], normal: &Centring<f64>) {
        let grid = &*GRID;
        self.sites.clear();
        self.sites.extend(
            (0..normal.mean.len()).map(|k| Site::new(Line::Trait([(k, 1.0)]), model, normal)),
        );
        for &cell in cells {
            let (place, slope) = match *model.cell(cell).1 {
                [] => continue,
                [(k, loading)] => (k, loading),
                _ => {
                    self.sites.push(Site::new(Line::Item(cell), model, normal));
                    (self.sites.len() - 1, 1.0)
                }
            };
            let site = &mut self.sites[place];
            let eta = grid.nodes.map(|z| slope * (site.centre + site.scale * z));
            model.terms(cell, &eta, Order::Value, &mut self.terms);
            add_scaled(&mut site.log_likelihood, 1.0, self.terms.log_probability());
        }
        for site in &mut self.sites {
            site.shift = dot(&site.log_likelihood, &grid.slope);
            site.precision = dot(&site.log_likelihood, &grid.curvature).max(0.0);
        }
    }

    /// Sets `normal` to the prior times the stand-ins. Returns its mean's squared move, in standard
    /// errors.
    fn combine(&mut self, model: &Prepared, normal: &mut Centring<f64>) -> f64 {
        self.precision.resize(normal.covariance.len(), 0.0);
        normal.prior.differentiate(
            model,
            &normal.mean,
            &mut normal.gradient,
            &mut self.precision,
        );
        for site in &self.sites {
            let direction = site.line.direction(model);
            let z = (sparse_eta(direction, &normal.mean) - site.centre) / site.scale;
            let slope = (site.shift - site.precision * z) / site.scale;
            let curvature = site.precision / (site.scale * site.scale);
            add_response(
                direction,
                slope,
                curvature,
                &mut normal.gradient,
                &mut self.precision,
            );
        }
        normal.factor.set_damped(&self.precision);
        normal.factor.forward(&mut normal.gradient);
        let length = inner(&normal.gradient, &normal.gradient);
        normal.factor.backward(&mut normal.gradient);
        add_scaled(&mut normal.mean, 1.0, &normal.gradient);
        normal.invert();
        length
    }
}
