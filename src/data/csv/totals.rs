//! Columns that sum up the others.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};

use crate::data::Builder;

/// Totals are sought among this many columns, on this many persons more than there are columns.
const MOST_COLUMNS: usize = 400;
const SPARE_PERSONS: usize = 100;
/// With fewer spare persons than this, a column could follow from the others by chance.
const FEWEST_SPARE: usize = 25;
/// What is left of an exact total, as a share of its spread, is only rounding.
const ROUNDING: f64 = 1e-6;
/// Bands are sought on about this many persons, of whom so many have to lie outside the largest
/// band.
const BAND_PERSONS: usize = 2000;
const FEWEST_OFF_BAND: usize = 10;
const FEWEST_OFF_BAND_AMONG_ITEMS: usize = 50;
/// This many persons show that the bands of nearly any item overlap, which spares the others.
const SCREENING_PERSONS: usize = 100;
/// From one band to the next the sum rises by 1, or by a little more if nobody has the sums
/// between.
const WIDEST_STEP: i64 = 3;

/// One person's codes in some columns.
type Row = Vec<Option<f64>>;

/// Those of the columns that follow exactly from columns with fewer codes.
pub fn total_columns(builder: &Builder, columns: &[usize]) -> Vec<usize> {
    let sizes = || columns.iter().map(|&column| builder.codes(column).len());
    if columns.len() > MOST_COLUMNS || sizes().min() == sizes().max() {
        return Vec::new();
    }
    [
        subtotals(builder, columns, &rows(builder, columns)),
        weighted_sums(builder, columns),
    ]
    .concat()
}

/// Those of the columns that are sums of any others, perhaps with some items reversed.
fn weighted_sums(builder: &Builder, columns: &[usize]) -> Vec<usize> {
    let size = |column: &usize| builder.codes(*column).len();
    let mut columns: Vec<usize> = columns
        .iter()
        .copied()
        .filter(|column| size(column) > 1)
        .collect();
    columns.sort_by_key(size);
    // A sum of two items has about twice their codes. A column with no more than theirs is a copy.
    let Some(usual) = columns.get(columns.len() / 2).map(size) else {
        return Vec::new();
    };
    if columns.last().is_none_or(|last| size(last) == usual) {
        return Vec::new();
    }
    let Some(values) = values(builder, &columns) else {
        return Vec::new();
    };
    let mut basis = vec![DVector::from_element(values.nrows(), 1.0).normalize()];
    let mut totals = Vec::new();
    for (column, values) in columns.iter().zip(values.column_iter()) {
        let mut left = values.into_owned();
        for direction in &basis {
            left.axpy(-direction.dot(&left), direction, 1.0);
        }
        if left.norm() > ROUNDING * values.norm() {
            basis.push(left.normalize());
        } else if size(column) > usual && values.max() > values.min() {
            totals.push(*column);
        }
    }
    totals
}

/// The codes of persons from all over the file, enough to leave some spare if half have gaps.
fn rows(builder: &Builder, columns: &[usize]) -> Vec<Row> {
    let row = |person: usize| -> Row {
        let answers: BTreeMap<usize, i32> = builder.answers(person).collect();
        columns
            .iter()
            .map(|column| answers.get(column).map(|&code| f64::from(code)))
            .collect()
    };
    let step = (builder.n_persons() / (2 * (columns.len() + SPARE_PERSONS))).max(1);
    (0..builder.n_persons()).step_by(step).map(row).collect()
}

/// The codes of persons who answered everything. If they are too few, gaps are 0, as a spreadsheet
/// sums them.
fn values(builder: &Builder, columns: &[usize]) -> Option<DMatrix<f64>> {
    let mut rows = rows(builder, columns);
    let is_complete = |row: &Row| !row.contains(&None);
    if rows.iter().filter(|row| is_complete(row)).count() >= columns.len() + FEWEST_SPARE {
        rows.retain(is_complete);
    } else {
        // In booklets most of a column is gaps, and the few answers to a block could explain any of
        // its items.
        rows.retain(|row| 2 * row.iter().flatten().count() > row.len());
    }
    rows.truncate(columns.len() + SPARE_PERSONS);
    let entry = |person: usize, column: usize| rows[person][column].unwrap_or(0.0);
    (rows.len() >= columns.len() + FEWEST_SPARE)
        .then(|| DMatrix::from_fn(rows.len(), columns.len(), entry))
}

/// Those of the columns that are the sum of some neighbouring ones. Far fewer persons show that
/// than any other sum.
fn subtotals(builder: &Builder, columns: &[usize], rows: &[Row]) -> Vec<usize> {
    let size = |at: usize| builder.codes(columns[at]).len();
    let is_subtotal = |&total: &usize| {
        let rows: Vec<&Row> = rows.iter().filter(|row| row[total].is_some()).collect();
        let starts_run = |first: usize| {
            let mut left: Vec<f64> = rows.iter().filter_map(|row| row[total]).collect();
            (first..columns.len())
                .take_while(|&part| size(part) < size(total))
                .any(|part| {
                    left.iter_mut()
                        .zip(&rows)
                        .for_each(|(left, row)| *left -= row[part].unwrap_or(0.0));
                    left.iter().all(|&left| left == 0.0)
                })
        };
        let varies = rows.iter().any(|row| row[total] != rows[0][total]);
        rows.len() >= FEWEST_SPARE && varies && (0..columns.len()).any(starts_run)
    };
    let usual = median((0..columns.len()).map(size).collect());
    (0..columns.len())
        .filter(|&at| size(at) > usual)
        .filter(is_subtotal)
        .map(|at| columns[at])
        .collect()
}

fn median(mut sizes: Vec<usize>) -> usize {
    sizes.sort_unstable();
    sizes.get(sizes.len() / 2).copied().unwrap_or(0)
}

/// Those of the columns that cut the sum of the others into bands, as a pass mark or a grade does.
///
/// A good item can do so by chance among few persons, so one that is named like the others needs
/// more.
pub fn band_columns(
    builder: &Builder,
    columns: &[usize],
    has_odd_name: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let screened = bands(builder, columns, SCREENING_PERSONS);
    let rise = |bands: &Vec<Band>| {
        bands
            .array_windows()
            .all(|[band, next]| next.lowest > band.highest)
    };
    if !screened.values().any(rise) {
        return Vec::new();
    }
    let bands = bands(builder, columns, BAND_PERSONS);
    let is_banded = |column: &usize| {
        let bands = &bands[column];
        let persons = || bands.iter().map(|band| band.persons);
        let fewest = if has_odd_name(*column) {
            FEWEST_OFF_BAND
        } else {
            FEWEST_OFF_BAND_AMONG_ITEMS
        };
        // Bands that touch rule out two far groups of persons, and wide ones a copy.
        persons().sum::<usize>() - persons().max().unwrap_or(0) >= fewest
            && bands
                .array_windows()
                .all(|[band, next]| (1..=WIDEST_STEP).contains(&(next.lowest - band.highest)))
            && bands
                .iter()
                .any(|band| band.highest - band.lowest > WIDEST_STEP)
    };
    columns.iter().copied().filter(is_banded).collect()
}

/// Each column's bands in the order of its codes, among about this many persons.
fn bands(builder: &Builder, columns: &[usize], persons: usize) -> BTreeMap<usize, Vec<Band>> {
    let mut bands: BTreeMap<usize, BTreeMap<i32, Band>> = columns
        .iter()
        .map(|&column| (column, BTreeMap::new()))
        .collect();
    for person in (0..builder.n_persons()).step_by((builder.n_persons() / persons).max(1)) {
        let answers: Vec<_> = builder
            .answers(person)
            .filter(|(column, _)| bands.contains_key(column))
            .collect();
        let sum: i64 = answers.iter().map(|&(_, code)| i64::from(code)).sum();
        for (column, code) in answers {
            let rest = sum - i64::from(code);
            let first = Band {
                lowest: rest,
                highest: rest,
                persons: 0,
            };
            let band = bands
                .entry(column)
                .or_default()
                .entry(code)
                .or_insert(first);
            band.lowest = band.lowest.min(rest);
            band.highest = band.highest.max(rest);
            band.persons += 1;
        }
    }
    bands
        .into_iter()
        .map(|(column, bands)| (column, bands.into_values().collect()))
        .collect()
}

/// The sums of the other columns, among the persons with one code.
struct Band {
    lowest: i64,
    highest: i64,
    persons: usize,
}
