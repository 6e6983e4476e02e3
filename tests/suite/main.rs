//! Tests through the public API, against slow oracles, reference values and known truth.

#![cfg(all(feature = "csv", feature = "serde"))]

mod adaptive;
mod common;
mod confirmatory;
mod diagnostics;
mod estimation_inputs;
mod exploration;
mod files;
mod new_items;
mod optima;
mod optimizers;
mod oracle;
mod output;
mod polya_gamma;
mod properties;
mod real_data;
mod responses;
mod scoring;
mod searches;
mod stochastic_em;
mod trait_counts;
