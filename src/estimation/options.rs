//! Which options each call has a use for.

use crate::engine::{Invariance, Settings};
use crate::{Error, Result};

/// Options that only some calls read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Options {
    /// The search, and the smallest loading.
    Exploring,
    Criterion,
    /// A penalty and its optimizer.
    Penalty,
    Strength,
    /// A grid, its direction and its refits.
    Path,
    Starts,
    /// All that is said of particular traits and loadings.
    Structure,
    /// Groups and covariates.
    Population,
    Invariance,
    /// Anchors, and the cap on a group's size.
    Bias,
}

impl Options {
    const ALL: [Self; 10] = [
        Self::Exploring,
        Self::Criterion,
        Self::Penalty,
        Self::Strength,
        Self::Path,
        Self::Starts,
        Self::Structure,
        Self::Population,
        Self::Invariance,
        Self::Bias,
    ];

    /// The first of them that was given.
    pub fn given(self, settings: &Settings) -> Option<&'static str> {
        let options: &[(bool, &str)] = match self {
            Self::Exploring => &[
                (settings.search.is_some(), "a search"),
                (settings.min_loading.is_some(), "a smallest loading"),
            ],
            Self::Criterion => &[(settings.criterion.is_some(), "a criterion")],
            Self::Penalty => &[
                (settings.penalty.is_some(), "a penalty"),
                (settings.optimizer.is_some(), "an optimizer"),
            ],
            Self::Strength => &[(settings.strength.is_some(), "a strength")],
            Self::Path => &[
                (settings.grid.is_some(), "a grid"),
                (settings.direction.is_some(), "a direction"),
                (settings.refit.is_some(), "refits"),
            ],
            Self::Starts => &[(settings.starts != 1, "a number of starts")],
            Self::Population => &[
                (settings.groups.is_some(), "groups"),
                (!settings.covariates.is_empty(), "covariates"),
            ],
            Self::Invariance => &[(
                settings
                    .invariance
                    .as_ref()
                    .is_some_and(|invariance| *invariance != Invariance::Scalar),
                "an invariance",
            )],
            Self::Bias => &[
                (!settings.anchors.is_empty(), "anchors"),
                (settings.sample_cap.is_some(), "a cap on the groups' size"),
            ],
            Self::Structure => &[
                (settings.pattern.is_some(), "a pattern"),
                (settings.traits.is_some(), "the traits' distribution"),
                (settings.fixed_items.is_some(), "fixed items"),
                (settings.start.is_some(), "a start"),
                (settings.chain.is_some(), "a sampler that is a chain"),
                (
                    settings
                        .requests
                        .iter()
                        .any(|request| !request.is_about_own_parameters()),
                    "constraints on slopes, intercepts or traits",
                ),
            ],
        };
        options
            .iter()
            .find(|(is_given, _)| *is_given)
            .map(|(_, name)| *name)
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Exploring => "leave it out, or call `explore`",
            Self::Criterion => "leave it out; a path takes its criterion in `select`",
            Self::Penalty | Self::Path | Self::Starts => "leave it out, or fit a penalty's path",
            Self::Strength => "leave it out, or call `fit`",
            Self::Structure | Self::Population => "leave it out",
            Self::Invariance => "leave it out, or call `fit` with no penalty",
            Self::Bias => "leave it out, or call `biased_items`",
        }
    }
}

/// Refuses any option but those that the call `reads`.
pub(crate) fn check(settings: &Settings, call: &'static str, reads: &[Options]) -> Result<()> {
    for options in Options::ALL
        .into_iter()
        .filter(|options| !reads.contains(options))
    {
        if let Some(option) = options.given(settings) {
            return Err(Error::UnusedOption {
                call,
                option,
                advice: options.advice(),
            });
        }
    }
    Ok(())
}
