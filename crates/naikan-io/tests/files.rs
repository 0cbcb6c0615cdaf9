//! Text, bundles and tensor files.

use std::collections::BTreeMap;
use std::fs;

use naikan_io::{Array, Bundle, Dtype, Format, TensorReader, TensorWriter, read_text};

const FORMAT: Format = Format::new("things", 2);

fn read(bytes: &[u8]) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    read_text(&file).map_err(|error| error.to_string())
}

#[test]
fn text_reads_the_same_in_every_unicode_form() {
    let units = || "a,東京\r\nb\rc\n".encode_utf16();
    let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
    let marked = [&[0xFF, 0xFE], little.as_slice()].concat();
    for bytes in ["\u{feff}a,東京\r\nb\nc\n".as_bytes(), &little, &big, &marked] {
        assert_eq!(read(bytes).unwrap(), "a,東京\nb\nc\n");
    }
}

#[test]
fn a_legacy_encoding_is_refused_with_its_line() {
    assert!(read(b"one\nZ\xfcrich\n").unwrap_err().contains("line 2 is not valid UTF-8"));
}

#[test]
fn a_bundle_checks_its_kind_version_and_length() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("deep/things.safetensors");
    let mut bundle = Bundle::default();
    let array = Array::matrix(2, 3, |row, column| row as f64 + 0.1 * column as f64);
    bundle.insert("m", array.clone());
    bundle.insert_note("names", &["a", "ü"]).unwrap();
    bundle.save(&path, FORMAT).unwrap();

    let loaded = Bundle::load(&path, Format::new("things", 3)).unwrap();
    assert_eq!(loaded.array("m", 2).unwrap(), &array);
    assert_eq!(loaded.note::<Vec<String>>("names").unwrap(), ["a", "ü"]);

    let error = |format| Bundle::load(&path, format).unwrap_err().to_string();
    assert!(error(Format::new("things", 1)).contains("upgrade naikan"));
    assert!(error(Format::new("others", 2)).contains("holds things, not others"));
    let bytes = fs::read(&path).unwrap();
    for length in [0, 20, bytes.len() - 1] {
        fs::write(&path, &bytes[..length]).unwrap();
        assert!(error(FORMAT).contains("truncated"));
    }
}

#[test]
fn tensors_stream_in_any_interleaving_and_appear_only_when_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.safetensors");
    let shapes = [("a".to_owned(), vec![2, 2]), ("b".to_owned(), vec![1])];
    let create = || TensorWriter::create(&path, Dtype::F32, &shapes, &BTreeMap::new()).unwrap();

    let mut writer = create();
    writer.append("a", [1.0, 2.0]).unwrap();
    writer.append("b", [9.0]).unwrap();
    assert!(writer.append("b", [9.0]).is_err());
    writer.append("a", [3.0, 4.0]).unwrap();
    assert!(!path.exists());
    writer.finish().unwrap();

    assert!(create().finish().unwrap_err().to_string().contains("incomplete"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(TensorReader::open(&path).unwrap().read("a").unwrap().values(), [1., 2., 3., 4.]);
    let bytes = fs::read(&path).unwrap();
    let theirs = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    assert_eq!(theirs.tensor("b").unwrap().data(), 9f32.to_le_bytes());
}
