use naikan_kit::{Lab, Result, StoredModel};

use super::grid::Grid;
use super::settings::Settings;

/// What every step of a run needs.
pub(super) struct Context<'a> {
    pub(super) lab: &'a Lab,
    pub(super) model: StoredModel,
    pub(super) settings: &'a Settings,
    pub(super) grid: Grid,
}

impl<'a> Context<'a> {
    pub(super) fn new(lab: &'a Lab, settings: &'a Settings) -> Result<Self> {
        let model = lab.open(&settings.model)?;
        let grid = Grid::new(settings, model.info())?;
        Ok(Self { lab, model, settings, grid })
    }
}
