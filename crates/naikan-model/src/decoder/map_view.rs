use tch::Tensor;

use crate::Result;

/// Converts rows of an attention map between the cache's columns, which have padding and other
/// sequences among them, and the form that hooks see, where column `j` is the key at position `j`.
pub(crate) struct MapView {
    /// Both `[tokens, 1, keys]`.
    visible: Tensor,
    positions: Tensor,
}

impl MapView {
    /// `visible` is `[tokens, 1, keys]`, and `positions` is `[keys]`.
    pub(super) fn new(visible: Tensor, positions: &Tensor) -> Result<Self> {
        Ok(Self { positions: positions.f_expand_as(&visible)?, visible })
    }

    /// Those tokens alone, for maps of `length` positions.
    pub(crate) fn select(&self, tokens: &Tensor, length: i64) -> Result<Self> {
        let visible = self.visible.f_index_select(0, tokens)?;
        // Hidden keys all go to one spare column past the end.
        let positions = self
            .positions
            .f_index_select(0, tokens)?
            .f_masked_fill(&visible.f_logical_not()?, length)?;
        Ok(Self { visible, positions })
    }

    /// `[tokens, heads, keys]` to `[tokens, heads, length]`, with `hidden` where no key is seen.
    pub(crate) fn by_position(&self, map: &Tensor, length: i64, hidden: f64) -> Result<Tensor> {
        let (tokens, heads, _) = map.size3()?;
        let blank =
            Tensor::f_full([tokens, heads, length + 1], hidden, (map.kind(), map.device()))?;
        Ok(blank.f_scatter(2, &self.positions.f_expand_as(map)?, map)?.f_narrow(2, 0, length)?)
    }

    /// Back to the columns of `map`. Hidden keys keep their value, so no edit can reveal one.
    pub(crate) fn by_column(&self, edited: &Tensor, map: &Tensor) -> Result<Tensor> {
        let spread = edited.f_constant_pad_nd([0, 1])?.f_gather(
            2,
            &self.positions.f_expand_as(map)?,
            false,
        )?;
        Ok(spread.f_where_self(&self.visible, map)?)
    }
}
