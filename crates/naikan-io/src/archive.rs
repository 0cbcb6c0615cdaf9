//! Files in folders and archives, read alike and without unpacking.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::text::read_from;
use crate::{Error, Result};

const MAX_DEPTH: usize = 12;

/// Gives `each` the path and text of every file under `root` whose path is `wanted`.
///
/// `root` is a folder, a file, or a zip or tar archive, which may be compressed with gzip or xz.
/// Archives that lie in a folder are entered too, and their members' paths continue theirs. Hidden
/// files are skipped. The text is decoded as [`read_text`](crate::read_text) does it.
pub fn visit_files<E: From<Error>>(
    root: impl AsRef<Path>,
    wanted: impl Fn(&Path) -> bool,
    mut each: impl FnMut(&Path, String) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let mut offer = |path: &Path, content: &mut dyn Read| match wanted(path) && !is_hidden(path) {
        true => each(path, read_from(path, content)?),
        false => Ok(()),
    };
    for path in files(root.as_ref(), MAX_DEPTH)? {
        let name = path.to_string_lossy().to_lowercase();
        let is = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        let open = || File::open(&path).map(BufReader::new).map_err(Error::read(&path));
        let damaged =
            |cause: io::Error| Error::content(&path, format!("a damaged archive: {cause}"));
        let stream: Box<dyn Read> = if is(&[".zip"]) {
            let mut zip = zip::ZipArchive::new(open()?).map_err(|error| damaged(error.into()))?;
            for index in 0..zip.len() {
                let mut member = zip.by_index(index).map_err(|error| damaged(error.into()))?;
                if member.is_file() {
                    offer(&path.join(member.name().replace('\\', "/")), &mut member)?;
                }
            }
            continue;
        } else if is(&[".tar.gz", ".tgz"]) {
            Box::new(flate2::read::MultiGzDecoder::new(open()?))
        } else if is(&[".tar.xz", ".txz"]) {
            Box::new(liblzma::read::XzDecoder::new_multi_decoder(open()?))
        } else if is(&[".tar"]) {
            Box::new(open()?)
        } else {
            if wanted(&path) {
                offer(&path, &mut open()?)?;
            }
            continue;
        };
        for member in tar::Archive::new(stream).entries().map_err(damaged)? {
            let mut member = member.map_err(damaged)?;
            if member.header().entry_type().is_file() {
                offer(&path.join(member.path().map_err(damaged)?), &mut member)?;
            }
        }
    }
    Ok(())
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Sorted. Git LFS pointers that stand for archives are left out of a folder.
fn files(path: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    if !fs::metadata(path).map_err(Error::read(path))?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(Error::read(path))?;
    let is_pointer = |path: &Path| {
        path.metadata().is_ok_and(|metadata| metadata.len() < 200)
            && fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"version https://git-lfs"))
    };
    entries.retain(|entry| depth > 0 && !is_hidden(entry) && !is_pointer(entry));
    entries.sort();
    Ok(entries.iter().map(|entry| files(entry, depth - 1)).collect::<Result<Vec<_>>>()?.concat())
}
