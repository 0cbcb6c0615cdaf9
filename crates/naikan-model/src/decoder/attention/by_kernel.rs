//! Attention by naikan-kernel, which reads each stretch of keys where it lies.

use naikan_kernel::{Kernel, Keys};
use tch::Tensor;

use super::Attention;
use crate::Result;
use crate::decoder::batch::Sight;
use crate::decoder::cache::{Part, Stretch};
use crate::decoder::layout::Layout;
use crate::product::views::{self, Matrices};

impl Attention {
    /// Takes and gives what [`by_libtorch`](Self::by_libtorch) does.
    pub(super) fn by_kernel(
        &self,
        kernel: Kernel,
        q: &Tensor,
        running: &[Tensor; 2],
        layout: &Layout<'_>,
    ) -> Result<Tensor> {
        // Many stretches lie on a few sheets, so each sheet's tables are looked up once.
        let mut sheets: Vec<&Stretch> = Vec::new();
        let mut sheet_of_sight = Vec::new();
        for Sight { keys, .. } in &layout.sights {
            let sheet = sheets.iter().take_while(|known| !known.shares_sheet(keys)).count();
            if sheet == sheets.len() {
                sheets.push(keys);
            }
            sheet_of_sight.push(sheet);
        }
        let tables = |part, running| {
            let table = |sheet: &&Stretch| views::by_rows(&sheet.table(self.layer, part, running)?);
            sheets.iter().map(table).collect::<Result<Vec<_>>>()
        };
        let keys = tables(Part::Keys, Some(&running[0]))?;
        let values = tables(Part::Values, Some(&running[1]))?;
        let keys = keys.iter().map(Matrices::of).collect::<Result<Vec<_>>>()?;
        let values = values.iter().map(Matrices::of).collect::<Result<Vec<_>>>()?;

        let mut stretches = Vec::new();
        for (sight, sheet) in layout.sights.iter().zip(sheet_of_sight) {
            let Stretch { slots, position, .. } = &sight.keys;
            let queries = sight.queries.clone();
            stretches.push(Keys::new(
                keys[sheet].rows(slots)?,
                values[sheet].rows(slots)?,
                *position,
                queries,
            )?);
        }
        let queries = views::by_rows(&q.f_flatten(1, 2)?)?;
        let scale = self.spec.score_scale as f32;
        let attention = naikan_kernel::Attention::new(
            views::matrix(&queries)?,
            &layout.positions,
            &stretches,
            scale,
        )
        .with_window(self.spec.window);
        let mut mixed = Tensor::f_empty(queries.size(), (q.kind(), q.device()))?;
        kernel.attend(&attention, views::output(&mut mixed)?)?;
        Ok(mixed.f_view_as(q)?)
    }
}
