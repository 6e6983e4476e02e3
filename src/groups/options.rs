//! The estimator's options and calls that concern groups and covariates.

use super::{Bias, InvarianceTable, bias, invariance};
use crate::data::Covariate;
use crate::engine::{Invariance, Settings};
use crate::error::check_option;
use crate::kernel::in_pool;
use crate::models::ItemModel;
use crate::{Estimator, Responses, Result};

impl<M: ItemModel + 'static> Estimator<M> {
    /// Gives each value of this [fact](Responses::facts) its own mean and covariance of the traits.
    ///
    /// The first value, by number or by alphabet, is the reference that sets the scale. The items
    /// are equal in all groups unless an [`invariance`](Self::invariance) says otherwise. Under
    /// sampling weights each group counts as its own effective size.
    pub fn groups(self, fact: impl Into<String>) -> Self {
        self.with(|settings| settings.groups = Some(fact.into()))
    }

    /// The group that sets the scale, in place of the first.
    pub fn reference_group(self, name: impl Into<String>) -> Self {
        self.with(|settings| settings.reference_group = Some(name.into()))
    }

    /// Which of the items' parameters are equal in all groups. The default is all.
    pub fn invariance(self, invariance: Invariance) -> Self {
        self.with(|settings| settings.invariance = Some(invariance))
    }

    /// Regresses the traits on these [facts](Responses::facts). Further calls add to them.
    ///
    /// The scale is then set by the residuals. See [`Regression`](crate::models::Regression).
    ///
    /// ```
    /// use sparse_mirt::{Estimator, data::Fact, models::M2pl, simulate};
    ///
    /// let items = simulate::Design::block(1, 1).simulate(1)?.parameters;
    /// let hours: Vec<f64> = (0..2000).map(|person| f64::from(person % 10)).collect();
    /// let traits = simulate::traits(&items, 2000, 1)?.map_with_location(|i, _, own| own + 0.1 * hours[i]);
    /// let responses = simulate::responses(&items, &traits, 1)?.with_fact(Fact::new("hours", hours))?;
    ///
    /// let fit = Estimator::new(M2pl, 1).covariates(["hours"]).fit(&responses)?;
    /// let effect = fit.parameters().regression().unwrap().coefficients[0];
    /// assert!((effect - 0.1).abs() < 3.0 * fit.standard_errors(&responses)?.coefficients[0]);
    /// # Ok::<(), sparse_mirt::Error>(())
    /// ```
    pub fn covariates(self, facts: impl IntoIterator<Item = impl Into<Covariate>>) -> Self {
        self.with(|settings| {
            settings
                .covariates
                .extend(facts.into_iter().map(Into::into))
        })
    }

    /// Items that [`biased_items`](Self::biased_items) takes to be fair. Further calls add to them.
    ///
    /// None are needed while most items are fair. With one or more on every trait, the search starts
    /// from the scale that they alone give, so that even a majority of biased items can be found.
    pub fn anchors(self, items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|settings| settings.anchors.extend(items.into_iter().map(Into::into)))
    }

    /// The most persons that [`biased_items`](Self::biased_items) takes a group for, when it
    /// decides what to flag. Among many groups it is half of this. The estimates and their errors use everyone.
    ///
    /// Every real item differs a little between groups, and a large sample would flag them all.
    /// Under the default of 1,500, two large groups have to differ by a shift of about 0.3. Four
    /// times the cap halves that, and infinity flags whatever the sample can detect.
    pub fn sample_cap(self, persons: f64) -> Self {
        self.with(|settings| settings.sample_cap = Some(persons))
    }

    /// Fits configural, metric and scalar invariance, and any partial one that was asked for, and
    /// tests each against the next wider. See [`InvarianceTable`].
    ///
    /// # Errors
    ///
    /// If there are no groups, or as [`fit`](Self::fit).
    pub fn compare_groups(&self, responses: &Responses) -> Result<InvarianceTable> {
        check_groups(&self.settings)?;
        in_pool(|| invariance::compare(&self.settings, responses))
    }

    /// Finds the items whose intercepts or slopes differ between the groups. See [`Bias`].
    ///
    /// The pattern is taken as by [`fit`](Self::fit). The [`criterion`](Self::criterion) chooses
    /// among the best subsets of the differences, or among those on the path of a
    /// [`penalty`](Self::penalty).
    ///
    /// # Errors
    ///
    /// If there are no groups, an anchor is unknown, no item is left that could differ, or as
    /// [`fit`](Self::fit).
    pub fn biased_items(&self, responses: &Responses) -> Result<Bias> {
        check_groups(&self.settings)?;
        in_pool(|| bias::find(&self.settings, responses))
    }
}

fn check_groups(settings: &Settings) -> Result<()> {
    let groups = &settings.groups;
    check_option(
        groups.is_some(),
        "the fact that holds the groups",
        "given with `groups`",
        groups,
    )
}
