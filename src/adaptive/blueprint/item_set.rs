//! Sets of a bank's items.

const BITS: usize = u64::BITS as usize;

/// A set of item indices, with a bit for each item of the bank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ItemSet(Vec<u64>);

impl ItemSet {
    pub fn of(n_items: usize, items: impl IntoIterator<Item = usize>) -> Self {
        let mut set = Self(vec![0; n_items.div_ceil(BITS)]);
        for item in items {
            set.insert(item);
        }
        set
    }

    pub fn all(n_items: usize) -> Self {
        let word = |first: usize| u64::MAX >> (first + BITS).saturating_sub(n_items);
        Self((0..n_items).step_by(BITS).map(word).collect())
    }

    pub fn contains(&self, item: usize) -> bool {
        self.0[item / BITS] >> (item % BITS) & 1 == 1
    }

    pub fn insert(&mut self, item: usize) {
        self.0[item / BITS] |= 1 << (item % BITS);
    }

    pub fn remove(&mut self, items: &[usize]) {
        for item in items {
            self.0[item / BITS] &= !(1 << (item % BITS));
        }
    }

    /// Takes out the items of `other`, and says whether there were any.
    pub fn subtract(&mut self, other: &Self) -> bool {
        let mut shared = 0;
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            shared |= *own & other;
            *own &= !other;
        }
        shared != 0
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.shared_words(other).collect())
    }

    pub fn count_shared(&self, other: &Self) -> usize {
        let counts = self.shared_words(other).map(u64::count_ones);
        counts.sum::<u32>() as usize
    }

    fn shared_words(&self, other: &Self) -> impl Iterator<Item = u64> {
        self.0.iter().zip(&other.0).map(|(own, other)| own & other)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.shared_words(other).eq(self.0.iter().copied())
    }

    pub fn len(&self) -> usize {
        self.count_shared(self)
    }

    /// The first of its items with the largest value, unless all have minus infinity or NaN.
    pub fn first_largest(&self, values: &[f64]) -> Option<usize> {
        let (mut best, mut largest) = (None, f64::NEG_INFINITY);
        for item in self.iter() {
            if values[item] > largest {
                best = Some(item);
                largest = values[item];
            }
        }
        best
    }

    /// In rising order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.shared(self)
    }

    /// The items of both, in rising order.
    pub fn shared(&self, other: &Self) -> impl Iterator<Item = usize> {
        let mut words = self.shared_words(other).enumerate();
        let (mut at, mut left) = (0, 0u64);
        std::iter::from_fn(move || {
            while left == 0 {
                (at, left) = words.next()?;
            }
            let bit = left.trailing_zeros() as usize;
            left &= left - 1;
            Some(at * BITS + bit)
        })
    }
}
