use faer::{Col, ColRef, Mat, MatRef};

use crate::error::check_size;
use crate::kernels::check_finite;
use crate::{AsMatrix, Error, Result};

/// The running means `W` of Jacobians `J` and `b` of biases `o − J s`. It holds one matrix however
/// many are added.
#[derive(Debug, Clone, Default)]
pub struct JacobianMean {
    sums: Option<(Mat<f64>, Col<f64>)>,
    count: usize,
}

impl JacobianMean {
    /// Adds `J = ∂o/∂s`, `[object, subject]`, taken where the states were `subject` and `object`.
    /// After an error the mean is as it was.
    pub fn add(&mut self, jacobian: impl AsMatrix, subject: &[f64], object: &[f64]) -> Result<()> {
        self.add_view(jacobian.as_matrix(), ColRef::from_slice(subject), ColRef::from_slice(object))
    }

    // Not generic, so that faer's kernels are compiled here and not in the caller's crate.
    fn add_view(
        &mut self,
        jacobian: MatRef<'_, f64>,
        subject: ColRef<'_, f64>,
        object: ColRef<'_, f64>,
    ) -> Result<()> {
        check_size("the subject's width", jacobian.ncols(), subject.nrows())?;
        check_size("the object's width", jacobian.nrows(), object.nrows())?;
        check_finite("the Jacobian", jacobian)?;
        check_finite("the subject", subject.as_mat())?;
        check_finite("the object", object.as_mat())?;
        let bias = object - jacobian * subject;
        match &mut self.sums {
            Some((weights, biases)) => {
                check_size("the Jacobian's height", weights.nrows(), jacobian.nrows())?;
                check_size("the Jacobian's width", weights.ncols(), jacobian.ncols())?;
                *weights += jacobian;
                *biases += bias;
            }
            None => self.sums = Some((jacobian.to_owned(), bias)),
        }
        self.count += 1;
        Ok(())
    }

    /// How many Jacobians were added.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The mean weight, `[object, subject]`, and the mean bias.
    pub fn finish(self) -> Result<(Mat<f64>, Vec<f64>)> {
        let (mut weight, biases) =
            self.sums.ok_or(Error::Empty { what: "the set of Jacobians" })?;
        let count = self.count as f64;
        weight /= count;
        check_finite("the sum of Jacobians", weight.as_ref())?;
        Ok((weight, biases.iter().map(|sum| sum / count).collect()))
    }
}
