//! Parts of an output that different threads write at once.
#![allow(unsafe_code, reason = "ranges of columns interleave in memory, as no slices can")]

use std::marker::PhantomData;
use std::ops::Range;

use crate::MatrixMut;
use crate::pool;
use crate::simd::{LANES, Lanes};

/// The sole access to some entries of an output, whose rows lie in vectors of 16 columns.
pub(crate) struct Window<'a> {
    start: *mut f32,
    rows: usize,
    columns: usize,
    row_step: usize,
    /// From one vector of a row to the next.
    vector_step: usize,
    output: PhantomData<&'a mut [f32]>,
}

/// How an output is cut into windows, one for each task.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) down: usize,
    pub(crate) across: usize,
    /// Every window's first row is a multiple of this.
    pub(crate) row_unit: usize,
    /// Every window's first column is a multiple of this.
    pub(crate) column_unit: usize,
}

/// An output that several threads take windows of.
struct Shared<'a>(Window<'a>);

// SAFETY: nothing is read or written through it, but only through windows that do not overlap.
unsafe impl Sync for Shared<'_> {}

impl Shared<'_> {
    /// # Safety
    ///
    /// The ranges lie in the output, are not empty, and meet no other window that is in use.
    unsafe fn window(&self, rows: &Range<usize>, columns: &Range<usize>) -> Window<'_> {
        let start = self.0.start.wrapping_add(rows.start * self.0.row_step + columns.start);
        Window { start, rows: rows.len(), columns: columns.len(), ..self.0 }
    }
}

impl Grid {
    /// Calls `work` with the rows, the columns and the window of each cell that is not empty.
    pub(crate) fn each(
        self,
        threads: usize,
        output: MatrixMut<'_>,
        work: impl Fn(Range<usize>, Range<usize>, Window<'_>) + Sync,
    ) {
        let (height, width) = (output.rows, output.columns);
        let shared = Shared(Window::new(output));
        pool::each(threads, self.down * self.across, &|task| {
            let rows = pool::part(height, self.row_unit, self.down, task % self.down);
            let columns = pool::part(width, self.column_unit, self.across, task / self.down);
            if !rows.is_empty() && !columns.is_empty() {
                // SAFETY: each task is done once, and different tasks' cells do not overlap.
                let window = unsafe { shared.window(&rows, &columns) };
                work(rows, columns, window);
            }
        });
    }
}

impl<'a> Window<'a> {
    pub(crate) fn new(output: MatrixMut<'a>) -> Self {
        let MatrixMut { values, rows, columns, step } = output;
        let start = values.as_mut_ptr();
        Self { start, rows, columns, row_step: step, vector_step: LANES, output: PhantomData }
    }

    /// Whole panels of `rows` vectors each, as a matrix with 16 columns for each panel.
    pub(crate) fn of_panels(panels: &'a mut [Lanes], rows: usize) -> Self {
        Self {
            start: panels.as_mut_ptr().cast(),
            rows,
            columns: panels.len() / rows * LANES,
            row_step: LANES,
            vector_step: rows * LANES,
            output: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    /// Those rows, and those columns, which start at a multiple of 16.
    #[inline(always)]
    pub(crate) fn part(&mut self, rows: Range<usize>, columns: Range<usize>) -> Window<'_> {
        assert!(rows.end <= self.rows && columns.end <= self.columns);
        assert!(columns.start.is_multiple_of(LANES));
        let start = self.address(rows.start, columns.start / LANES);
        Window { start, rows: rows.len(), columns: columns.len(), ..*self }
    }

    #[inline(always)]
    pub(crate) fn address(&self, row: usize, vector: usize) -> *mut f32 {
        self.start.wrapping_add(row * self.row_step + vector * self.vector_step)
    }

    /// A whole row, of a window that is not on panels.
    #[inline(always)]
    pub(crate) fn row(&mut self, row: usize) -> &mut [f32] {
        assert!(row < self.rows && self.vector_step == LANES);
        // SAFETY: these entries lie in the window, which is borrowed for as long as they are.
        unsafe { std::slice::from_raw_parts_mut(self.address(row, 0), self.columns) }
    }

    /// The entries of one vector of a row. The last vector may have fewer than 16.
    #[inline(always)]
    pub(crate) fn vector(&mut self, row: usize, vector: usize) -> &mut [f32] {
        assert!(row < self.rows && vector < self.columns.div_ceil(LANES));
        let length = LANES.min(self.columns - vector * LANES);
        // SAFETY: these entries lie in the window, which is borrowed for as long as they are.
        unsafe { std::slice::from_raw_parts_mut(self.address(row, vector), length) }
    }
}
