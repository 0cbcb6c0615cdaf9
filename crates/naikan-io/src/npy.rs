use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use npyz::{DType, NpyFile, Order, TypeChar};

use crate::{Array, Error, Result, TensorReader};

const NPY_MARK: &[u8] = b"\x93NUMPY";

/// Whether a file starts as a `.npy` file does, whatever its name. A pipe is not looked into.
pub fn is_npy(path: impl AsRef<Path>) -> Result<bool> {
    let path = path.as_ref();
    if !path.metadata().map_err(Error::read(path))?.is_file() {
        return Ok(false);
    }
    let mut file = BufReader::new(File::open(path).map_err(Error::read(path))?);
    Ok(file.fill_buf().map_err(Error::read(path))?.starts_with(NPY_MARK))
}

/// Reads a `.npy` file with one column of strings or numbers, each as text.
pub fn read_npy_column(path: impl AsRef<Path>) -> Result<Vec<String>> {
    let path = path.as_ref();
    let file = BufReader::new(File::open(path).map_err(Error::read(path))?);
    column_as_text(file).map_err(|error| Error::content(path, error))
}

fn column_as_text(file: BufReader<File>) -> io::Result<Vec<String>> {
    let npy = open_npy(file)?;
    if !matches!(npy.shape(), [_] | [_, 1]) {
        return Err(io::Error::other(format!(
            "one column is needed, and this is {:?}",
            npy.shape()
        )));
    }
    match kind_and_size(&npy) {
        Some((TypeChar::UnicodeStr | TypeChar::ByteStr, _)) => entries(npy, |text: String| text),
        // An id can have more digits than an f64 holds.
        Some((TypeChar::Int, 8)) => entries(npy, |value: i64| value.to_string()),
        _ => Ok(read_npy(npy)?.values().iter().map(f64::to_string).collect()),
    }
}

/// Reads an array of numbers from a `.npy` file or a safetensors file, told apart by content.
///
/// A `.npy` file may be in either order and either byte order, and hold floats from f16 to f64,
/// integers or booleans. `tensor` names a tensor of a safetensors file, and is needed unless
/// there is only one.
pub fn read_array(path: impl AsRef<Path>, tensor: Option<&str>) -> Result<Array> {
    let path = path.as_ref();
    let mut file = BufReader::new(File::open(path).map_err(Error::read(path))?);
    let start = file.fill_buf().map_err(Error::read(path))?;
    if start.starts_with(b"PK") {
        return Err(Error::content(
            path,
            "a zip archive, such as .npz or .pt; save one array with numpy.save",
        ));
    } else if start.starts_with(NPY_MARK) {
        return match tensor {
            Some(name) => {
                Err(Error::content(path, format!("a .npy file has one array, and no `{name}`")))
            }
            None => open_npy(file).and_then(read_npy).map_err(|error| Error::content(path, error)),
        };
    } else if start.get(8) != Some(&b'{') {
        return Err(Error::content(path, "neither a .npy file nor a safetensors file"));
    }
    let mut reader = TensorReader::open(path)?;
    match (tensor, reader.names().as_slice()) {
        (Some(name), _) => reader.read(name),
        (None, [only]) => reader.read(only),
        (None, names) => {
            let some = &names[..names.len().min(4)];
            Err(Error::content(
                path,
                format!("it has {} tensors, such as {some:?}; name one", names.len()),
            ))
        }
    }
}

type Npy = NpyFile<BufReader<File>>;

fn open_npy(mut file: BufReader<File>) -> io::Result<Npy> {
    let header = file.fill_buf()?.split_inclusive(|&byte| byte == b'}').next().unwrap_or_default();
    if String::from_utf8_lossy(header).contains("'|O'") {
        return Err(io::Error::other(
            "it holds pickled Python objects; convert it with astype(str) or astype(float)",
        ));
    }
    NpyFile::new(file)
}

/// `None` for records and nested arrays.
fn kind_and_size(npy: &Npy) -> Option<(TypeChar, u64)> {
    match npy.dtype() {
        DType::Plain(kind) => Some((kind.type_char(), kind.size_field())),
        _ => None,
    }
}

fn entries<T: npyz::Deserialize, U>(npy: Npy, convert: fn(T) -> U) -> io::Result<Vec<U>> {
    let explained = |error: io::Error| match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            io::Error::other("truncated: it has fewer values than its shape needs")
        }
        _ => error,
    };
    let values = npy.data().map_err(io::Error::other)?;
    values.map(|entry| entry.map(convert).map_err(explained)).collect()
}

fn read_npy(npy: Npy) -> io::Result<Array> {
    let (shape, order) =
        (Vec::from_iter(npy.shape().iter().map(|&size| size as usize)), npy.order());
    let mut values = match kind_and_size(&npy) {
        Some((TypeChar::Float, 8)) => entries::<f64, _>(npy, f64::from),
        Some((TypeChar::Float, 4)) => entries::<f32, _>(npy, f64::from),
        Some((TypeChar::Float, 2)) => entries::<half::f16, _>(npy, f64::from),
        Some((TypeChar::Int, 8)) => entries::<i64, _>(npy, |value| value as f64),
        Some((TypeChar::Int, 4)) => entries::<i32, _>(npy, f64::from),
        Some((TypeChar::Int, 2)) => entries::<i16, _>(npy, f64::from),
        Some((TypeChar::Int, 1)) => entries::<i8, _>(npy, f64::from),
        Some((TypeChar::Uint, 8)) => entries::<u64, _>(npy, |value| value as f64),
        Some((TypeChar::Uint, 4)) => entries::<u32, _>(npy, f64::from),
        Some((TypeChar::Uint, 2)) => entries::<u16, _>(npy, f64::from),
        Some((TypeChar::Uint, 1)) => entries::<u8, _>(npy, f64::from),
        Some((TypeChar::Bool, _)) => entries::<bool, _>(npy, f64::from),
        _ => Err(io::Error::other(format!(
            "it holds {}; convert it with astype(float)",
            npy.dtype().descr()
        ))),
    }?;
    if order == Order::Fortran {
        // Its place in the file has the same digits in the opposite order.
        let place = |index: usize| {
            shape
                .iter()
                .rev()
                .fold((index, 0), |(rest, place), size| (rest / size, place * size + rest % size))
                .1
        };
        values = (0..values.len()).map(|index| values[place(index)]).collect();
    }
    Array::new(shape, values).map_err(io::Error::other)
}
