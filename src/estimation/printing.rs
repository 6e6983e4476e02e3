//! A fit as people read it: a few lines on the model, and its standardised loadings.

use std::fmt;

use super::{Fit, StandardErrors};
use crate::engine::Search;
use crate::notes::some;
use crate::table::{Cell, rounded};
use crate::{Table, text};

/// With more traits, a column for each would be nearly blank and wider than a page.
const MOST_COLUMNS: usize = 8;
const MOST_COLUMNS_BESIDE_WORDING: usize = 6;

impl Fit {
    /// The table for a paper: standardised loadings with any standard errors, communalities, and
    /// the variance that each trait explains.
    ///
    /// Items are grouped by their main trait. Past eight traits, each item's loadings are listed.
    ///
    /// ```
    /// use sparse_mirt::{explore, simulate::Design};
    ///
    /// let responses = Design::block(1000, 2).simulate(1)?.responses;
    /// let fit = explore(&responses, 2)?;
    /// let table = fit.loadings_table(Some(&fit.standard_errors(&responses)?))?;
    /// assert!(table.to_string().contains("(0.03)"));
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the standard errors are those of another fit.
    pub fn loadings_table(&self, errors: Option<&StandardErrors>) -> crate::Result<Table> {
        if errors.is_some_and(|errors| !errors.are_of(self)) {
            return Err(crate::Error::parameters(
                "these standard errors have other items or traits than the fit; compute them from it",
            ));
        }
        Ok(self.standardised_table(errors))
    }

    pub(crate) fn standardised_table(&self, errors: Option<&StandardErrors>) -> Table {
        let parameters = self.parameters();
        let (loadings, order) = (
            parameters.standardised_loadings(),
            parameters.grouped_items(),
        );
        let loading = |item: usize, k: usize| {
            let error = errors.map(|errors| errors.standardised_loadings[(item, k)]);
            Cell::Loading(loadings[(item, k)], error)
        };
        let mut table = self.item_table("Standardised loadings", &order);
        table.note = self.loadings_note(errors.is_some());
        self.add_trait_columns(&mut table, &order, loading);

        let communalities = parameters.communalities();
        table.add_numbers("h²", order.iter().map(|&item| communalities[item]), 2);
        let shares = parameters.variance_explained();
        let mut last = vec![Cell::Empty; table.headings.len()];
        let total = last.len() - 1;
        last[0] = Cell::text("Variance explained");
        last[total] = Cell::number(shares.iter().sum::<f64>(), 2);
        if self.has_column_for_each_trait() {
            for (cell, &share) in last[total - shares.len()..].iter_mut().zip(&shares) {
                *cell = Cell::number(share, 2);
            }
        }
        table.rows.push(last);
        table
    }

    fn loadings_note(&self, has_errors: bool) -> String {
        let errors = match (has_errors, self.search) {
            (false, _) => "",
            (true, None) => "Standard errors are in brackets. ",
            (true, Some(_)) => "Standard errors are in brackets, and take the pattern as given. ",
        };
        format!("{errors}Loadings that are not shown are exactly zero. h² is the communality.")
    }

    /// A table that starts with these items' names, and with their wording if the key has it.
    pub(crate) fn item_table(&self, title: &str, items: &[usize]) -> Table {
        let names = self.parameters.catalogue.names(items.iter().copied());
        let wording = |name: &String| Some(Cell::text(self.key()?.wording.get(name)?));
        let mut table = Table::new(title, "");
        table.add_column("Item", names.iter().map(Cell::text));
        table.add_column(
            "Wording",
            names
                .iter()
                .map(|name| wording(name).unwrap_or(Cell::Empty)),
        );
        table
    }

    fn has_column_for_each_trait(&self) -> bool {
        let has_wording = self.key().is_some_and(|key| !key.wording.is_empty());
        let most = if has_wording {
            MOST_COLUMNS_BESIDE_WORDING
        } else {
            MOST_COLUMNS
        };
        self.parameters.n_traits() <= most
    }

    /// Adds `value(item, trait)` for these items: a column for each trait, or with many traits the
    /// main one and a list of the others.
    pub(crate) fn add_trait_columns(
        &self,
        table: &mut Table,
        items: &[usize],
        value: impl Fn(usize, usize) -> Cell,
    ) {
        let names = self.parameters.trait_names();
        if self.has_column_for_each_trait() {
            for (k, name) in names.iter().enumerate() {
                table.headings.push(name.clone());
                for (row, &item) in table.rows.iter_mut().zip(items) {
                    row.push(value(item, k));
                }
            }
            return;
        }
        let clusters = self.parameters.narrow_clusters();
        let others = |&item: &usize| {
            let listed = (0..names.len())
                .filter(|&k| Some(k) != clusters[item] && self.loadings()[(item, k)] != 0.0)
                .map(|k| format!("{} {}", names[k], value(item, k).shown()));
            Cell::text(listed.collect::<Vec<_>>().join(", "))
        };
        let main = |&item: &usize| clusters[item].map_or(Cell::Empty, |k| Cell::text(&names[k]));
        let on_main = |&item: &usize| clusters[item].map_or(Cell::Empty, |k| value(item, k));
        table.add_column("Main trait", items.iter().map(main));
        table.add_column("On it", items.iter().map(on_main));
        table.add_column("On other traits", items.iter().map(others));
    }

    /// A line on how the pattern was chosen, if it was.
    fn provenance(&self) -> Option<String> {
        let mut line = match self.search? {
            Search::Subsets => "Pattern found by subset search".to_owned(),
            Search::Path => format!(
                "Pattern found on the path of the {}",
                self.penalty_in_words()?
            ),
        };
        if self.misfit > 1.0 {
            line += &format!(
                ", allowing for a misfit of {} (chi-square / df)",
                rounded(self.misfit, 1)
            );
        }
        Some(line)
    }

    pub(crate) fn penalty_in_words(&self) -> Option<String> {
        Some(format!("penalty {}", text::in_words(self.penalty()?)))
    }

    fn group_line(&self) -> Option<String> {
        let grouping = self.parameters.population.predictors.grouping.as_ref()?;
        let sized = |(name, size): (&String, f64)| format!("{name} ({size:.0})");
        let groups: Vec<String> = grouping
            .levels()
            .iter()
            .zip(self.group_sizes())
            .map(sized)
            .collect();
        Some(text::one_line(&format!(
            "Groups by {}: {}",
            grouping.fact,
            some(&groups)
        )))
    }

    /// The number of items, without any groups' versions of them.
    pub(crate) fn n_original_items(&self) -> usize {
        let items = self.parameters.items().iter();
        items.filter(|item| item.version_of().is_none()).count()
    }

    /// A few lines on the model's size, on how well it fits, and on where its pattern came from.
    pub(crate) fn headline(&self) -> Vec<String> {
        let size = format!(
            "{}: {:.0} persons, {}, {}, {}",
            self.parameters.model_names().join(", "),
            self.n_persons(),
            text::counted(self.n_original_items(), "item"),
            text::counted(self.parameters.n_traits(), "trait"),
            text::counted(self.n_loadings(), "loading"),
        );
        let likelihood = format!(
            "Log-likelihood {:.2} (± {:.2}), {} parameters, BIC {:.1}, {}",
            self.log_likelihood(),
            self.log_likelihood_error,
            self.n_parameters(),
            self.bic(),
            self.status
        );
        let mut lines = vec![size, likelihood];
        lines.extend(self.group_line());
        lines.extend(self.provenance());
        lines
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\n\n{}",
            self.headline().join("\n"),
            self.standardised_table(None)
        )?;
        let names = self.parameters.trait_names();
        let width = text::name_width(names.iter().map(String::as_str));
        self.parameters.write_traits(f, width)?;
        if !self.notes.is_empty() {
            writeln!(f)?;
        }
        text::write_notes(f, &self.notes, self.parameters.given_trait_names())
    }
}
