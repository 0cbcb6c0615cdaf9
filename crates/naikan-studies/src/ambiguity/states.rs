//! One condition's states, kept on disk and read back a layer at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use faer::Mat;

use super::{Context, Position};
use crate::Result;

/// The store has an entry for each batch, with all its layers; a probe wants one layer of all
/// batches. So they are copied in f32 to a file without a name, which goes when the process does.
pub(super) struct States {
    file: Mutex<File>,
    folder: PathBuf,
    width: usize,
    /// Where a game's first layer is at a position. Its other layers follow.
    offsets: BTreeMap<(Position, usize), u64>,
}

impl States {
    pub(super) fn new(context: &Context<'_>) -> Result<Self> {
        let folder = context.lab.store.folder().to_owned();
        let file = tempfile::tempfile_in(&folder)
            .map_err(|cause| naikan_io::Error::Write { path: folder.clone(), cause })?;
        Ok(Self {
            file: Mutex::new(file),
            folder,
            width: context.lab.info.width,
            offsets: BTreeMap::new(),
        })
    }

    /// `layers` is `[layers, width]`.
    pub(super) fn insert(&mut self, position: Position, game: usize, layers: &[f64]) -> Result<()> {
        let bytes: Vec<u8> =
            layers.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect();
        let file = self.file.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner());
        let offset =
            file.seek(SeekFrom::End(0)).and_then(|offset| file.write_all(&bytes).map(|()| offset));
        self.offsets.insert(
            (position, game),
            offset.map_err(|cause| naikan_io::Error::Write { path: self.folder.clone(), cause })?,
        );
        Ok(())
    }

    pub(super) fn has(&self, position: Position, game: usize) -> bool {
        self.offsets.contains_key(&(position, game))
    }

    /// `[games, width]`. Each of `games` must have the position.
    pub(super) fn matrix(
        &self,
        position: Position,
        layer: usize,
        games: &[usize],
    ) -> Result<Mat<f64>> {
        let mut file = self.file.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let (mut rows, mut bytes) = (Mat::zeros(games.len(), self.width), vec![0; 4 * self.width]);
        for (row, &game) in rows.row_iter_mut().zip(games) {
            let start =
                SeekFrom::Start(self.offsets[&(position, game)] + (layer * bytes.len()) as u64);
            let read = file.seek(start).and_then(|_| file.read_exact(&mut bytes));
            read.map_err(|cause| naikan_io::Error::Read { path: self.folder.clone(), cause })?;
            row.iter_mut()
                .zip(bytes.as_chunks().0)
                .for_each(|(value, &bytes)| *value = f32::from_le_bytes(bytes).into());
        }
        Ok(rows)
    }
}
