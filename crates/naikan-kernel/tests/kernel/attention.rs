use std::ops::Range;

use naikan_kernel::{Attention, Keys, Matrix, MatrixMut};
use proptest::prelude::*;

use crate::common::*;

struct Stretch {
    /// For each key-value head.
    keys: Vec<Sample>,
    values: Vec<Sample>,
    position: usize,
    queries: Range<usize>,
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

    /// Rows of queries see their own keys, and earlier stretches that some of the rows share.
    #[test]
    fn attention_is_the_softmax_over_the_keys_that_a_query_sees(
        rows in prop::collection::vec(size(120), 1..4),
        earlier in prop::collection::vec((size(220), 0..3_usize, 1..4_usize), 0..3),
        (kv_heads, group) in (1..3_usize, 1..6_usize),
        head_dim in prop_oneof![1..20_usize, Just(64), Just(85)],
        window in prop::option::of(size(300)),
        scale in prop_oneof![Just(0.2_f32), Just(20.0)],
        seed: u8,
    ) {
        let rng = &mut random(seed);
        let first_query = |row: usize| rows.iter().take(row).sum::<usize>();
        let mut shapes = Vec::new();
        let mut position = 0;
        for (tokens, first_row, count) in earlier {
            shapes.push((tokens, position, first_query(first_row)..first_query(first_row + count)));
            position += tokens;
        }
        let mut positions = Vec::new();
        for (row, &tokens) in rows.iter().enumerate() {
            shapes.push((tokens, position, first_query(row)..first_query(row + 1)));
            positions.extend(position..position + tokens);
        }
        let stretches = Vec::from_iter(shapes.into_iter().map(|(tokens, position, queries)| {
            let mut heads = || Vec::from_iter((0..kv_heads).map(|_| Sample::new(rng, tokens, head_dim)));
            Stretch { keys: heads(), values: heads(), position, queries }
        }));
        let width = kv_heads * group * head_dim;
        let queries = Sample::new(rng, positions.len(), width);

        let keys = Vec::from_iter(stretches.iter().map(|stretch| {
            let [keys, values] =
                [&stretch.keys, &stretch.values].map(|heads| heads.iter().map(Sample::widened).collect());
            Keys::new(keys, values, stretch.position, stretch.queries.clone()).unwrap()
        }));
        let attention = Attention::new(queries.widened(), &positions, &keys, scale).with_window(window);
        let found = queries.written(|kernel, output| kernel.attend(&attention, output).unwrap());

        let head = |query: usize, head: usize| {
            let q = &queries.row(query)[head * head_dim..][..head_dim];
            let seen = |position| position <= positions[query] && positions[query] - position < window.unwrap_or(usize::MAX);
            let mut terms = Vec::new();
            for stretch in stretches.iter().filter(|stretch| stretch.queries.contains(&query)) {
                let keys = &stretch.keys[head / group];
                for token in (0..keys.rows).filter(|token| seen(stretch.position + token)) {
                    let dot: f64 = (0..head_dim).map(|at| f64::from(q[at]) * keys.at(token, at)).sum();
                    terms.push(((f64::from(scale) * dot).exp(), stretch.values[head / group].row(token)));
                }
            }
            let total: f64 = terms.iter().map(|(weight, _)| weight).sum();
            Vec::from_iter((0..head_dim).map(|at| {
                terms.iter().map(|(weight, value)| weight / total * f64::from(value[at])).sum::<f64>()
            }))
        };
        let expected = Vec::from_iter((0..positions.len()).map(|query| {
            Vec::from_iter((0..kv_heads * group).flat_map(|number| head(query, number)))
        }));
        assert_near(&found, 5e-6 * f64::from(scale), |query, column| expected[query][column]);
    }
}

#[test]
fn a_key_that_is_not_finite_shows_in_the_queries_that_see_it() {
    let column = |values| Matrix::new(values, 3, 1).unwrap();
    for bad in [&[0.0, f32::NAN, 0.0], &[0.0, f32::INFINITY, 0.0]] {
        let seen_by = |queries| Keys::new(vec![column(bad)], vec![column(&[1.0; 3])], 0, queries);
        let together = vec![seen_by(0..3).unwrap()];
        let alone = Vec::from_iter((0..3).map(|query| seen_by(query..query + 1).unwrap()));
        for (kernel, keys) in
            kernels().into_iter().flat_map(|one| [(one, &together), (one, &alone)])
        {
            let mut mixed = [0.0; 3];
            let attention = Attention::new(column(&[1.0; 3]), &[0, 1, 2], keys, 1.0);
            kernel.attend(&attention, MatrixMut::new(&mut mixed, 3, 1).unwrap()).unwrap();
            assert_eq!(mixed.map(f32::is_nan), [false, true, true], "{kernel:?}");
        }
    }
}
