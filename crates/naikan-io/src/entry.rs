//! The two forms that an entry of the run store has on disk. Each checksum covers the entry's name
//! too, so that a whole entry under the wrong name is caught.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::atomic::AtomicFile;
use crate::{Bundle, Error, Format, Result};

const BUNDLE_FORMAT: Format = Format::new("store entry", 1);
const VALUE_FORMAT: Format = Format::new("store value", 1);
const CHECKSUM: &str = "naikan.checksum";
const MISMATCH: &str = "its checksum does not match";

pub(crate) trait Entry: Sized {
    const EXTENSION: &str;

    /// An error if the file is damaged.
    fn read(path: &Path, name: &str) -> Result<Self>;

    fn write(&mut self, path: &Path, name: &str) -> Result<()>;
}

impl Entry for Bundle {
    const EXTENSION: &str = "safetensors";

    fn read(path: &Path, name: &str) -> Result<Self> {
        let bundle = Self::load(path, BUNDLE_FORMAT)?;
        if bundle.note::<String>(CHECKSUM)? != bundle_checksum(&bundle, name) {
            return Err(Error::content(path, MISMATCH));
        }
        Ok(bundle)
    }

    fn write(&mut self, path: &Path, name: &str) -> Result<()> {
        self.insert_note(CHECKSUM, &bundle_checksum(self, name))?;
        self.save(path, BUNDLE_FORMAT)
    }
}

fn bundle_checksum(bundle: &Bundle, name: &str) -> String {
    let mut hash = Sha256::new_with_prefix(name);
    for (name, note) in bundle.notes.iter().filter(|(name, _)| !name.starts_with("naikan.")) {
        hash.update(serde_json::json!([name, note]).to_string());
    }
    for (name, array) in &bundle.arrays {
        hash.update(serde_json::json!([name, array.shape()]).to_string());
        for values in array.values().chunks(4096) {
            hash.update(values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>());
        }
    }
    format!("{:x}", hash.finalize())
}

/// A serde value as CBOR, which unlike JSON keeps NaN, the infinities and maps with any keys. On
/// disk it follows a [`Header`], which is CBOR too.
pub(crate) struct Encoded(Vec<u8>);

#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    version: u32,
    checksum: String,
}

impl Encoded {
    pub(crate) fn new(value: &impl Serialize, path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        ciborium::into_writer(value, &mut bytes)
            .map_err(|error| Error::content(path, format!("cannot store the value: {error}")))?;
        Ok(Self(bytes))
    }

    pub(crate) fn decode<T: DeserializeOwned>(&self, path: &Path) -> Result<T> {
        ciborium::from_reader(self.0.as_slice()).map_err(|error| {
            let advice = "if the work has changed, raise its version";
            Error::content(path, format!("it holds a value of another type ({error}); {advice}"))
        })
    }

    fn checksum(&self, name: &str) -> String {
        format!("{:x}", Sha256::new_with_prefix(name).chain_update(&self.0).finalize())
    }
}

impl Entry for Encoded {
    const EXTENSION: &str = "cbor";

    fn read(path: &Path, name: &str) -> Result<Self> {
        let mut bytes = fs::read(path).map_err(Error::read(path))?;
        let mut rest = bytes.as_slice();
        let header: Header = ciborium::from_reader(&mut rest)
            .map_err(|_| Error::content(path, "its header cannot be read"))?;
        VALUE_FORMAT.check(path, Some(&header.kind), Some(header.version))?;

        let header_length = bytes.len() - rest.len();
        bytes.drain(..header_length);
        let value = Self(bytes);
        if header.checksum != value.checksum(name) {
            return Err(Error::content(path, MISMATCH));
        }
        Ok(value)
    }

    fn write(&mut self, path: &Path, name: &str) -> Result<()> {
        let header = Header {
            kind: VALUE_FORMAT.kind.into(),
            version: VALUE_FORMAT.version,
            checksum: self.checksum(name),
        };
        let file = AtomicFile::create(path)?;
        for part in [&Self::new(&header, path)?, self] {
            file.file().write_all(&part.0).map_err(Error::write(path))?;
        }
        file.commit()
    }
}
