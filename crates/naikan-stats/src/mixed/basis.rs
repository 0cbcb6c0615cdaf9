use nalgebra::{DMatrix, DVector};

/// R's own tolerance for calling a column dependent on the earlier ones.
const DEPENDENT: f64 = 1e-7;

/// Orthogonal columns with a mean square of 1 that span a design matrix. Fitting in them makes the
/// predictors' units and correlations irrelevant to the optimiser.
pub(super) struct Basis {
    /// `[rows, rank]`
    pub(super) columns: DMatrix<f64>,
    /// The design's columns that are independent of those before them.
    pub(super) kept: Vec<usize>,
    /// `[rank, predictors]`: the design is `columns · weights`.
    pub(super) weights: DMatrix<f64>,
}

impl Basis {
    pub(super) fn new(design: &DMatrix<f64>) -> Self {
        let (rows, width) = design.shape();
        let (mut columns, mut kept) = (Vec::<DVector<f64>>::new(), Vec::new());
        let mut weights = DMatrix::zeros(width, width);
        for (at, original) in design.column_iter().enumerate() {
            let mut rest = original.clone_owned();
            // Gram–Schmidt is accurate when done twice.
            for (earlier, column) in (0..2).flat_map(|_| columns.iter().enumerate()) {
                let weight = column.dot(&rest) / rows as f64;
                rest.axpy(-weight, column, 1.0);
                weights[(earlier, at)] += weight;
            }
            if rest.norm() > DEPENDENT * original.norm() {
                let scale = rest.norm() / (rows as f64).sqrt();
                weights[(columns.len(), at)] = scale;
                columns.push(rest / scale);
                kept.push(at);
            }
        }
        let columns = DMatrix::from_fn(rows, kept.len(), |row, at| columns[at][row]);
        Self { columns, weights: weights.rows(0, kept.len()).into(), kept }
    }

    /// `[rank, rank]`: it turns coefficients of the basis into those of the kept columns.
    pub(super) fn back(&self) -> DMatrix<f64> {
        let mut back = DMatrix::identity(self.kept.len(), self.kept.len());
        // The diagonal is positive, so this cannot fail.
        self.weights.select_columns(&self.kept).solve_upper_triangular_mut(&mut back);
        back
    }

    /// Of the map from the basis to the kept columns.
    pub(super) fn log_determinant(&self) -> f64 {
        self.kept.iter().enumerate().map(|(row, &column)| self.weights[(row, column)].ln()).sum()
    }
}
