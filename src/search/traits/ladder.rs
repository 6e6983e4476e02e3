//! Dense models of the correlations with 0, 1, 2, .. traits, fitted as far as they are asked for.

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::Result;
use crate::correlations::{Correlations, Dense, Misfit, Noise, PrincipalAxes, Sketch};
use crate::engine::Problem;
use crate::rotation::{ROUGH_ROTATION, Simplicity, best_of_starts};

/// A trait stands out if its prominence is this many times that of the largest that noise makes up.
const TIMES_CHANCE: f64 = 1.5;
/// Under model error it must also pass this, which the largest of many minor traits reaches.
const ABOVE_MODEL_ERROR: f64 = 5.0;

/// The dense model for one number of traits.
#[derive(Clone, Debug)]
pub(super) struct Rung {
    pub dense: Dense,
    pub misfit: Option<Misfit>,
    /// What the last trait explains over what is left after it, each for a degree of freedom.
    /// It stops growing with N once the model's error outweighs the noise.
    pub prominence: f64,
    /// The prominence that it needs, to stand out.
    pub bar: f64,
    /// Each item's main trait under equamax, which comes closest to how tests are keyed.
    pub main_traits: Vec<usize>,
}

pub(super) struct Ladder<'a> {
    problem: &'a Problem<'a>,
    axes: PrincipalAxes<'a>,
    noise: Noise<'a>,
    /// From `lowest` traits up.
    rungs: Vec<Rung>,
    lowest: usize,
    highest: usize,
}

impl<'a> Ladder<'a> {
    /// For judging `first..=last` traits, which takes the rung below them too.
    pub fn new(problem: &'a Problem<'a>, first: usize, last: usize) -> Self {
        let (axes, noise) = rayon::join(
            || PrincipalAxes::new(&problem.correlations, last),
            || Noise::new(&problem.correlations, problem.correlated_responses()),
        );
        Self {
            problem,
            axes,
            noise,
            rungs: Vec::new(),
            lowest: first.saturating_sub(1),
            highest: last,
        }
    }

    /// Fits the rungs up to this many traits.
    pub fn climb_to(&mut self, traits: usize) -> Result<()> {
        while self.lowest + self.rungs.len() <= traits {
            let next = self.lowest + self.rungs.len();
            self.problem
                .settings
                .monitor
                .report("counting the traits", next, None)?;
            let batch = next..(next + rayon::current_num_threads()).min(self.highest + 1);
            let fitted: Vec<Rung> = batch
                .into_par_iter()
                .map(|traits| self.fit(traits))
                .collect();
            for mut rung in fitted {
                if let Some(below) = self.rungs.last() {
                    rung.prominence = rung.prominence_over(below, &self.problem.correlations);
                }
                self.rungs.push(rung);
            }
        }
        Ok(())
    }

    fn fit(&self, traits: usize) -> Rung {
        let dense = self.axes.fit(traits);
        let main_traits = main_traits(dense.loadings.clone(), &Simplicity::Equamax);
        let misfit = self.noise.misfit(&dense);
        // This follows from the edge of the Marchenko-Pastur law. It is 2 with far more persons
        // than items.
        let shape = self.problem.correlations.items as f64 / self.problem.sample_size;
        let by_chance = (2.0 + shape.sqrt()).powi(2) / 2.0;
        let has_model_error = misfit.is_some_and(|misfit| misfit.beyond_chance() > 1.0);
        let bar = (TIMES_CHANCE * by_chance).max(if has_model_error {
            ABOVE_MODEL_ERROR
        } else {
            0.0
        });
        Rung {
            dense,
            misfit,
            prominence: 0.0,
            bar,
            main_traits,
        }
    }

    /// Holds a trait's prominence to what the answers' likelihood gains for each of its parameters.
    ///
    /// All the correlations within one booklet err together, which looks like a trait.
    pub fn cap_prominence(&mut self, traits: usize, deviance_a_parameter: f64) {
        let rung = &mut self.rungs[traits - self.lowest];
        rung.prominence = rung.prominence.min(deviance_a_parameter);
    }

    /// A rung that has been climbed to.
    pub fn rung(&self, traits: usize) -> &Rung {
        &self.rungs[traits - self.lowest]
    }
}

/// Each item's main trait after an oblique rotation.
pub(super) fn main_traits(mut loadings: DMatrix<f64>, simplicity: &Simplicity) -> Vec<usize> {
    if loadings.ncols() > 1 {
        loadings *= best_of_starts(&loadings, simplicity, true, 1, 0, ROUGH_ROTATION).transform;
    }
    Sketch::independent(loadings).main_traits()
}

/// How many items have each trait for their main one.
pub(super) fn sizes(main_traits: &[usize], traits: usize) -> Vec<usize> {
    (0..traits)
        .map(|k| main_traits.iter().filter(|&&main| main == k).count())
        .collect()
}

impl Rung {
    fn prominence_over(&self, below: &Self, correlations: &Correlations) -> f64 {
        let gain = (below.dense.error - self.dense.error).max(0.0);
        // By chance less than the noise can be left. Where that is not measured, 1 is above it.
        let noise = self.misfit.map_or(1.0, |misfit| misfit.noise);
        let df = self.dense.degrees_of_freedom(correlations);
        let left = if df < 1.0 {
            noise
        } else {
            noise.max(self.dense.error / df)
        };
        gain / (self.dense.n_loadings() - below.dense.n_loadings()) as f64 / left
    }

    /// The main traits of all the problem's items, and not only of a panel's.
    pub fn whole_main_traits(&self, problem: &Problem) -> Vec<usize> {
        if problem.panel.is_none() {
            return self.main_traits.clone();
        }
        main_traits(
            problem.whole_loadings(self.dense.loadings.clone()),
            &Simplicity::Equamax,
        )
    }

    pub fn traits(&self) -> usize {
        self.dense.loadings.ncols()
    }

    /// Its chi-square over df, or 1 if that is unknown or within chance.
    pub fn model_error(&self) -> f64 {
        self.misfit.map_or(1.0, Misfit::beyond_chance)
    }

    pub fn fits(&self) -> bool {
        self.model_error() <= 1.0
    }

    pub fn stands_out(&self) -> bool {
        self.prominence > self.bar
    }
}
