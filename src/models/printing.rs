//! Parameters as a table of text.

use std::fmt;

use super::{Formula, Parameters, logistic};
use crate::data::Item;
use crate::kernel::linalg::{rows_of, standardise};
use crate::text::{self, TraitColumns};

impl Parameters {
    /// An item's own parameters by name, as people read them: guessing is a probability.
    pub(crate) fn readable_own(&self, item: usize) -> Vec<(String, f64)> {
        if self.models[item].formula() == Formula::Guessing {
            return vec![("guessing".to_owned(), logistic(self.own[item][0]))];
        }
        self.own_parameters(item)
    }

    /// What follows each item's intercepts: its own parameters, and its model where the test has
    /// several.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let is_mixed = self.model_names().len() > 1;
        let of_item = |item: usize| {
            let own = self.readable_own(item).into_iter();
            own.map(|(name, value)| format!("  {} {value:.2}", text::one_line(&name)))
                .chain(is_mixed.then(|| format!("  ({})", self.models[item].name())))
                .collect()
        };
        (0..self.n_items()).map(of_item).collect()
    }
}

/// A table of the items, grouped by their main trait, the traits' correlations, and any groups and
/// regression.
impl fmt::Display for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.trait_names();
        let width = text::name_width(
            self.items()
                .iter()
                .map(Item::name)
                .chain(names.iter().map(String::as_str)),
        );
        let columns = TraitColumns::new(&names);
        writeln!(f, "{:width$}{}   intercepts", "item", columns.headings())?;
        let remarks = self.remarks();
        for item in self.grouped_items() {
            let name = text::one_line(&self.items()[item].name);
            let loadings = columns.row(self.loadings.row(item).iter().copied());
            let intercepts: String = self.intercepts[item]
                .iter()
                .map(|b| format!(" {b:5.2}"))
                .collect();
            writeln!(f, "{name:width$}{loadings}  {intercepts}{}", remarks[item])?;
        }
        self.write_traits(f, width)
    }
}

impl Parameters {
    /// The traits' scale and correlations, and any groups and regression, beside a first column of
    /// this width.
    pub(crate) fn write_traits(&self, f: &mut fmt::Formatter<'_>, width: usize) -> fmt::Result {
        /// Rounding leaves a standard trait's SD this close to 1.
        const STANDARD: f64 = 1e-9;
        let names = self.trait_names();
        let columns = TraitColumns::new(&names);
        let (sd, correlation) = standardise(&self.covariance);
        if self.mean.amax() > 0.0 || sd.add_scalar(-1.0).amax() > STANDARD {
            let means = columns.row(self.mean.iter().copied());
            writeln!(f, "\n{:width$}{means}", "mean")?;
            writeln!(f, "{:width$}{}", "SD", columns.row(sd.iter().copied()))?;
        }
        if names.len() > 1 {
            writeln!(f, "\nTrait correlations")?;
            for (k, name) in names.iter().enumerate() {
                let row = columns.row(correlation.column(k).iter().copied().take(k + 1));
                writeln!(f, "{:width$}{row}", text::one_line(name))?;
            }
        }
        self.write_population(f, &columns)
    }

    fn write_population(&self, f: &mut fmt::Formatter<'_>, columns: &TraitColumns) -> fmt::Result {
        let predictors = &self.population.predictors;
        if let Some(grouping) = &predictors.grouping {
            let groups = self.groups();
            let means = groups.iter().map(|group| group.mean.as_slice().to_vec());
            let sds = groups
                .iter()
                .map(|group| standardise(group.covariance).0.as_slice().to_vec());
            columns.write_table(
                f,
                &format!("Means by {}", grouping.fact),
                grouping.levels(),
                means,
                2,
            )?;
            columns.write_table(
                f,
                &format!("SDs by {}", grouping.fact),
                grouping.levels(),
                sds,
                2,
            )?;
        }
        if let Some(regression) = self.regression() {
            let rows = rows_of(&regression.coefficients);
            write!(
                f,
                "\n{}",
                text::regression_table("Regression", &self.trait_names(), &regression.terms, rows)
            )?;
        }
        Ok(())
    }
}
