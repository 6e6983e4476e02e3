//! Tests through the public API, against slow oracles, reference values and known truth.

#![cfg(all(feature = "csv", feature = "report", feature = "serde"))]

mod adaptive;
mod adaptive_logs;
mod bias;
mod blueprints;
mod chain;
mod common;
mod confirmatory;
mod constraints;
mod diagnostics;
mod estimation_inputs;
mod exploration;
mod exports;
mod facts;
mod files;
mod group_inputs;
mod group_references;
mod groups;
mod intervals;
mod item_models;
mod keys;
mod large;
mod later_batches;
mod local_fit;
mod model_references;
mod new_items;
mod optima;
mod optimizers;
mod oracle;
mod output;
mod polya_gamma;
mod programme;
mod progress;
mod properties;
mod real_data;
mod reports;
mod responses;
mod scales;
mod scoring;
mod searches;
mod specification;
mod stochastic_em;
mod trait_counts;
mod trait_names;
mod weights;
