use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use npyz::{DType, NpyFile, Order, TypeChar};

use crate::{Array, Error, Result, TensorReader};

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
    } else if start.starts_with(b"\x93NUMPY") {
        return match tensor {
            Some(name) => {
                Err(Error::content(path, format!("a .npy file has one array, and no `{name}`")))
            }
            None => read_npy(file).map_err(|error| Error::content(path, error)),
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

fn read_npy(file: BufReader<File>) -> io::Result<Array> {
    fn widen<T: npyz::Deserialize>(
        npy: NpyFile<BufReader<File>>,
        value: fn(T) -> f64,
    ) -> io::Result<Vec<f64>> {
        let truncated = |_| io::Error::other("truncated: it has fewer values than its shape needs");
        npy.data()
            .map_err(io::Error::other)?
            .map(|entry| entry.map(value).map_err(truncated))
            .collect()
    }
    let npy = NpyFile::new(file)?;
    let (shape, order) =
        (Vec::from_iter(npy.shape().iter().map(|&size| size as usize)), npy.order());
    let kind = if let DType::Plain(kind) = npy.dtype() {
        Some((kind.type_char(), kind.size_field()))
    } else {
        None
    };
    let mut values = match kind {
        Some((TypeChar::Float, 8)) => widen::<f64>(npy, f64::from),
        Some((TypeChar::Float, 4)) => widen::<f32>(npy, f64::from),
        Some((TypeChar::Float, 2)) => widen::<half::f16>(npy, f64::from),
        Some((TypeChar::Int, 8)) => widen::<i64>(npy, |value| value as f64),
        Some((TypeChar::Int, 4)) => widen::<i32>(npy, f64::from),
        Some((TypeChar::Int, 2)) => widen::<i16>(npy, f64::from),
        Some((TypeChar::Int, 1)) => widen::<i8>(npy, f64::from),
        Some((TypeChar::Uint, 1)) => widen::<u8>(npy, f64::from),
        Some((TypeChar::Bool, _)) => widen::<bool>(npy, f64::from),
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
