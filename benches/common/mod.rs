//! What the benchmarks share: the named designs, and the judging of a dense fit.

pub mod cuts;

use sparse_mirt::simulate::{Design, Gaps, ItemOrder};

/// Each design's name and recipe.
pub fn designs() -> Vec<(&'static str, Design)> {
    let binary5 = || Design::block(2000, 5);
    vec![
        ("prenet100", Design::prenet(100)),
        ("prenet500", Design::prenet(500)),
        ("prenet1000", Design::prenet(1000)),
        ("binary3", Design::block(2000, 3)),
        ("binary5", binary5()),
        ("binary10", Design::block(5000, 10)),
        ("graded3", Design::block(1000, 3).categories(5)),
        ("graded10", Design::block(5000, 10).categories(5)),
        ("correlated", binary5().correlation(0.65)),
        (
            "floor",
            binary5().main_loadings(3.0..4.0).intercepts(-5.0..-4.0),
        ),
        ("twenty", Design::block(2000, 20).items_per_trait(5, 1)),
        (
            "booklets",
            Design::block(5000, 5).gaps(Gaps::AnyTwoBlocks(10)),
        ),
        ("ring", Design::block(5000, 5).gaps(Gaps::RingOfBlocks(10))),
        (
            "ring-interleaved",
            Design::block(5000, 5)
                .order(ItemOrder::Interleaved)
                .gaps(Gaps::RingOfBlocks(10)),
        ),
        (
            "ring-by-trait",
            Design::block(5000, 5)
                .order(ItemOrder::ByTrait)
                .gaps(Gaps::RingOfBlocks(10)),
        ),
        ("thin", Design::block(500, 5).correlation(0.65)),
        ("rough1000", Design::rough(1000, 5).categories(5)),
        ("rough5000", Design::rough(5000, 5).categories(5)),
        ("rough50000", Design::rough(50_000, 5).categories(5)),
        ("rough-binary", Design::rough(8000, 4)),
    ]
}
