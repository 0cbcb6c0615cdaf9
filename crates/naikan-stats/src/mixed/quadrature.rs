//! Adaptive Gauss–Hermite quadrature over one grouping factor, and its exact gradient.

use nalgebra::{DMatrix, DVector};

use super::design::Grouping;
use super::laplace::{Likelihood, Slopes, chances, log_density};

pub(super) struct Quadrature {
    /// Each node for the standard normal, with `log(weight) + node²/2`.
    nodes: Vec<(f64, f64)>,
    /// Each group's rows.
    members: Vec<Vec<usize>>,
}

impl Quadrature {
    pub(super) fn new(points: usize, grouping: &Grouping) -> Self {
        // The nodes are the eigenvalues of the Hermite polynomials' recurrence (Golub and Welsch).
        let entry =
            |a: usize, b: usize| if a.abs_diff(b) == 1 { (a.max(b) as f64).sqrt() } else { 0.0 };
        let node = |&x: &f64| {
            // Eigenvectors would give the far weights only to 1e-16 of the largest.
            let (mut previous, mut current, mut squares) = (0.0, 1.0, 0.0);
            for degree in 0..points {
                squares += current * current;
                let next = (x * current - (degree as f64).sqrt() * previous)
                    / (degree as f64 + 1.0).sqrt();
                (previous, current) = (current, next);
            }
            (x, x * x / 2.0 - f64::ln(squares))
        };
        let nodes = DMatrix::from_fn(points, points, entry)
            .symmetric_eigenvalues()
            .iter()
            .map(node)
            .collect();
        let mut members = vec![Vec::new(); grouping.count];
        grouping.of.iter().enumerate().for_each(|(row, &group)| members[group].push(row));
        Self { nodes, members }
    }

    pub(super) fn slopes(
        &self,
        likelihood: &mut Likelihood,
        fixed: &DVector<f64>,
        sd: f64,
    ) -> Option<Slopes> {
        let at_mode = likelihood.find_mode(fixed, &likelihood.effects.loadings(&[sd]))?;
        let weight_slope = |row: usize| at_mode.weight_slopes[row];
        let mut total = Slopes { value: 0.0, rows: vec![0.0; fixed.len()], theta: vec![0.0] };
        let (mut logs, mut residuals) = (Vec::new(), Vec::new());
        for (rows, &mode) in self.members.iter().zip(&likelihood.mode) {
            let sum =
                |entry: &dyn Fn(usize) -> f64| rows.iter().map(|&row| entry(row)).sum::<f64>();
            let weight = sum(&|row| at_mode.weights[row]);
            let curvature = 1.0 + sd * sd * weight;
            let width = curvature.sqrt().recip();

            logs.clear();
            residuals.clear();
            for &(x, log_weight) in &self.nodes {
                let u = mode + width * x;
                let mut log = log_weight - u * u / 2.0;
                for &row in rows {
                    let counts = likelihood.response[row];
                    let log_odds = fixed[row] + sd * u;
                    log += log_density(counts, log_odds);
                    residuals.push(counts.residual(chances(log_odds)));
                }
                logs.push(log);
            }
            let largest = logs.iter().copied().fold(f64::MIN, f64::max);
            let log_sum = largest + logs.iter().map(|log| (log - largest).exp()).sum::<f64>().ln();
            total.value += log_sum + width.ln();

            // The slopes with the nodes held still, and then by their centre and log-width.
            let (mut by_centre, mut by_width) = (0.0, 1.0);
            for ((&(x, _), log), residuals) in
                self.nodes.iter().zip(&logs).zip(residuals.chunks(rows.len()))
            {
                let share = (log - log_sum).exp();
                let u = mode + width * x;
                let residual: f64 = residuals.iter().sum();
                rows.iter()
                    .zip(residuals)
                    .for_each(|(&row, residual)| total.rows[row] += share * residual);
                total.theta[0] += share * u * residual;
                by_centre += share * (sd * residual - u);
                by_width += share * (sd * residual - u) * width * x;
            }
            let by_curvature = -by_width / (2.0 * curvature);
            let by_mode = (by_centre + by_curvature * sd.powi(3) * sum(&weight_slope)) / curvature;
            for &row in rows {
                let slope = by_curvature * sd * sd * weight_slope(row)
                    - by_mode * sd * at_mode.weights[row];
                total.rows[row] += slope;
                total.theta[0] += slope * mode;
            }
            total.theta[0] +=
                by_mode * sum(&|row| at_mode.residuals[row]) + by_curvature * 2.0 * sd * weight;
        }
        Some(total)
    }
}
