use naikan_kernel::{Attention, Kernel, Keys, Matrix, MatrixMut, Result, Term};

static ONES: [f32; 64] = [1.0; 64];

fn ones(rows: usize, columns: usize) -> Matrix<'static> {
    Matrix::new(&ONES, rows, columns).unwrap()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(words), "{message}");
}

/// `work` gets an output of `[2, 4]`, and must leave it as it is.
#[track_caller]
fn assert_nothing_written(words: &str, work: impl FnOnce(Kernel, MatrixMut<'_>) -> Result<()>) {
    let mut output = [7.0; 8];
    let result = work(Kernel::detect().unwrap(), MatrixMut::new(&mut output, 2, 4).unwrap());
    assert_refused(result, words);
    assert_eq!(output, [7.0; 8]);
}

#[test]
fn a_matrix_must_lie_in_its_slice() {
    assert_refused(
        Matrix::new(&ONES, 5, 13),
        "5 rows of 13, which start 13 apart, do not fit in 64",
    );
    assert_refused(Matrix::strided(&ONES, 2, 2, 63), "do not fit");
    assert_refused(Matrix::strided(&ONES, 3, 2, usize::MAX / 2 + 1), "do not fit");
    assert_refused(Matrix::strided(&ONES, 2, 2, usize::MAX), "do not fit");
    assert_refused(Matrix::new(&ONES, 0, 3), "at least one row");
    assert_refused(MatrixMut::strided(&mut [0.0; 9], 2, 4, 3), "overlap");
    assert_eq!(Matrix::strided(&ONES, 100, 64, 0).unwrap().shape(), (100, 64));
}

#[test]
fn the_factors_of_a_product_must_fit() {
    let linear = |x, weight: Matrix<'static>| {
        move |kernel: Kernel, y: MatrixMut<'_>| kernel.linear(x, weight.into(), y)
    };
    assert_nothing_written("weight is 5, and should be 3", linear(ones(2, 3), ones(4, 5)));
    assert_nothing_written("height of the output", linear(ones(3, 3), ones(4, 3)));
    assert_nothing_written("width of the output", linear(ones(2, 3), ones(5, 3)));

    let term = |rows, columns| Term::new(ones(rows, columns).into());
    for (words, terms) in [
        ("no terms", vec![]),
        ("height of the right factor", vec![term(3, 4), term(2, 4)]),
        ("width of a term", vec![term(3, 4), term(3, 5)]),
        ("factors is 2", vec![term(3, 4).with_factors(&ONES[..2])]),
        ("width of the output", vec![term(3, 5)]),
    ] {
        assert_nothing_written(words, |kernel, y| kernel.product(ones(2, 3).into(), &terms, y));
        assert_nothing_written(words, |kernel, y| kernel.add_product(ones(2, 3).into(), &terms, y));
    }
}

#[test]
fn queries_and_keys_must_fit() {
    assert_refused(Keys::new(vec![], vec![], 0, 0..1), "at least one head");
    assert_refused(Keys::new(vec![ones(2, 2)], vec![], 0, 0..1), "value heads");
    assert_refused(Keys::new(vec![ones(2, 2)], vec![ones(3, 2)], 0, 0..1), "number of tokens");
    assert_refused(Keys::new(vec![ones(2, 2)], vec![ones(2, 2)], usize::MAX, 0..1), "overflows");

    let keys = |head_dim, position, queries| {
        Keys::new(vec![ones(2, head_dim)], vec![ones(2, head_dim)], position, queries).unwrap()
    };
    for (words, positions, keys) in [
        ("number of positions", &[0][..], vec![keys(2, 0, 0..2)]),
        ("whole groups", &[0, 1], vec![keys(3, 0, 0..2)]),
        ("a head's width", &[0, 1], vec![keys(2, 0, 0..2), keys(4, 0, 0..2)]),
        ("does not exist", &[0, 1], vec![keys(2, 0, 0..3)]),
        ("sees no key", &[0, 1], vec![keys(2, 1, 0..2)]),
        ("sees no key", &[0, 1], vec![]),
    ] {
        let attention = Attention::new(ones(2, 4), positions, &keys, 1.0);
        assert_nothing_written(words, |kernel, mixed| kernel.attend(&attention, mixed));
    }
}
