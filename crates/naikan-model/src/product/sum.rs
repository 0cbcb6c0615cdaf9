use naikan_kernel::Term;
use tch::{Kind, Tensor};

use super::{Stack, Write, kernel, views};
use crate::Result;

/// `Σ diag(factors) · matrix`. Our kernel forms it piece by piece, on its way into a product.
pub(crate) struct Sum {
    terms: Vec<Scaled>,
}

struct Scaled {
    /// It may be a weight as it is stored.
    matrix: Tensor,
    /// One for each row.
    factors: Option<Tensor>,
}

impl Sum {
    /// The matrix alone.
    pub(crate) fn of(matrix: &Tensor) -> Self {
        Self { terms: vec![Scaled { matrix: matrix.shallow_clone(), factors: None }] }
    }

    /// One or more matrices of one shape, each with a factor for each of its rows.
    pub(crate) fn scaled(terms: impl IntoIterator<Item = (Tensor, Tensor)>) -> Self {
        let term = |(matrix, factors)| Scaled { matrix, factors: Some(factors) };
        Self { terms: terms.into_iter().map(term).collect() }
    }

    pub(crate) fn columns(&self) -> i64 {
        self.terms[0].matrix.size()[1]
    }

    fn kind(&self) -> Kind {
        let Scaled { matrix, factors } = &self.terms[0];
        factors.as_ref().unwrap_or(matrix).kind()
    }

    pub(crate) fn form(&self) -> Result<Tensor> {
        let mut sum = self.terms[0].form()?;
        for term in &self.terms[1..] {
            sum = sum.f_add(&term.form()?)?;
        }
        Ok(sum)
    }

    /// `left` times the sum. The product runs in the type of `left`, a model's weight, and the
    /// result has that of the sum, so that a tangent's sums over layers are never in half precision.
    pub(crate) fn after(&self, left: &Stack) -> Result<Tensor> {
        let mut output =
            Tensor::f_empty([left.height(), self.columns()], (self.kind(), left.device()))?;
        self.write_after(left, &mut output, Write::Replace)?;
        Ok(output)
    }

    /// Writes that product to `output`, which shares no memory with the sum.
    pub(crate) fn write_after(
        &self,
        left: &Stack,
        output: &mut Tensor,
        write: Write,
    ) -> Result<()> {
        let Some(kernel) = kernel(left.device(), left.kind()) else {
            let product = left.widened()?.f_mm(&self.form()?.f_to_kind(left.kind())?)?;
            match write {
                Write::Replace => output.f_copy_(&product)?,
                Write::Add => drop(output.f_add_(&product)?),
            }
            return Ok(());
        };
        let by_rows = self.terms.iter().map(Scaled::by_rows).collect::<Result<Vec<_>>>()?;
        let terms = by_rows.iter().map(Scaled::view).collect::<Result<Vec<_>>>()?;
        for (part, rows) in left.placed() {
            let part = views::any_matrix(part)?;
            let mut own = output.f_narrow(0, rows.start, rows.end - rows.start)?;
            match write {
                Write::Replace => kernel.product(part, &terms, views::output(&mut own)?)?,
                Write::Add => kernel.add_product(part, &terms, views::output(&mut own)?)?,
            }
        }
        Ok(())
    }
}

impl Scaled {
    fn form(&self) -> Result<Tensor> {
        match &self.factors {
            Some(factors) => Ok(self.matrix.f_mul(&factors.f_unsqueeze(1)?)?),
            None => Ok(self.matrix.shallow_clone()),
        }
    }

    fn by_rows(&self) -> Result<Self> {
        let factors = self.factors.as_ref().map(views::by_rows).transpose()?;
        Ok(Self { matrix: views::by_rows(&self.matrix)?, factors })
    }

    fn view(&self) -> Result<Term<'_>> {
        let term = Term::new(views::any_matrix(&self.matrix)?);
        match &self.factors {
            Some(factors) => Ok(term.with_factors(views::vector(factors)?)),
            None => Ok(term),
        }
    }
}
