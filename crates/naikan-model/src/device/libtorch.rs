//! The libtorch that this process runs on, and the loading of its CUDA half.
#![allow(unsafe_code, reason = "it loads libraries, and calls what tch does not bind")]

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use tch::Cuda;

use super::nvrtc;
use crate::{Error, Result};

/// `at::globalContext()`, and its method `setSDPUseCuDNN(bool)`.
const GLOBAL_CONTEXT: &[u8] = b"_ZN2at13globalContextEv\0";
const SET_CUDNN_ATTENTION: &[u8] = b"_ZN2at7Context14setSDPUseCuDNNEb\0";
type GlobalContext = unsafe extern "C" fn() -> *mut c_void;

/// The libtorch that this process has loaded.
#[derive(Debug)]
pub struct Libtorch {
    folder: PathBuf,
    /// `None` in a build for the CPU alone. Otherwise why it did not load, if it did not.
    cuda: Option<std::result::Result<(), String>>,
}

impl Libtorch {
    /// The one release that tch binds.
    pub const VERSION: &str = "2.11";

    /// The first call loads its CUDA half, if it has one. No symbol of ours needs that half, so the
    /// linker leaves it out.
    pub fn get() -> &'static Self {
        static LIBTORCH: OnceLock<Libtorch> = OnceLock::new();
        LIBTORCH.get_or_init(|| {
            let folder = own_folder().unwrap_or_default();
            let cuda_half = folder.join("libtorch_cuda.so");
            let cuda = cuda_half.exists().then(|| load_cuda(&cuda_half, &folder));
            Self { folder, cuda }
        })
    }

    /// Where its libraries are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The CUDA that it was built for, as major and minor version, or `None` in a build for the CPU
    /// alone. It is an error if a library did not load, or if NVRTC, with which libtorch compiles
    /// some kernels as it runs, cannot compile one. That takes no GPU.
    pub fn check_cuda(&self) -> Result<Option<(u32, u32)>> {
        let Some(loaded) = &self.cuda else { return Ok(None) };
        let version = loaded.clone().and_then(|()| nvrtc::compile_a_kernel());
        version.map(Some).map_err(|problem| Error::Device { device: "CUDA".into(), problem })
    }

    /// The number of CUDA devices, or why there are none.
    pub(super) fn cuda_devices(&self) -> std::result::Result<usize, String> {
        let install = "run `install_libtorch.py --link .libtorch` on a machine with an NVIDIA \
                       driver, or on another with `--flavour cuda`, and build again. In \
                       Python, install a build of torch that has CUDA";
        match &self.cuda {
            None => Err(format!("this libtorch has no CUDA libraries; {install}")),
            Some(Err(problem)) => Err(problem.clone()),
            Some(Ok(())) => match Cuda::device_count() {
                count @ 1.. => Ok(count as usize),
                _ => {
                    Err("libtorch finds no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES; the \
                          example `doctor` shows whether the driver suits this libtorch"
                        .into())
                }
            },
        }
    }
}

/// The main library, which is loaded already. If this crate is part of a plug-in, its symbols are
/// not among the library's.
pub(crate) fn main_library() -> std::result::Result<Library, libloading::Error> {
    // SAFETY: its initialisers have run, and do not run again.
    unsafe { Library::new(libloading::library_filename("torch_cpu")) }
}

/// The folder of the library that defines one of libtorch's functions.
fn own_folder() -> Option<PathBuf> {
    // SAFETY: the function is not called. `dladdr` fills in a plain struct, whose name lasts as long
    // as the library.
    let file = unsafe {
        let function = *main_library().ok()?.get::<*const c_void>(GLOBAL_CONTEXT).ok()?;
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(function, &mut info) == 0 {
            return None;
        }
        Path::new(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()))
    };
    file.parent()?.canonicalize().ok()
}

fn load_cuda(cuda_half: &Path, folder: &Path) -> std::result::Result<(), String> {
    for library in nvrtc::libraries(folder).iter().map(PathBuf::as_path).chain([cuda_half]) {
        // SAFETY: their initialisers only set themselves up, and register kernels with libtorch.
        let loaded = unsafe { Library::open(Some(library), RTLD_LAZY | RTLD_GLOBAL) };
        let advice = "delete that folder, and install libtorch again";
        std::mem::forget(
            loaded.map_err(|cause| format!("a library did not load ({cause}); {advice}"))?,
        );
    }
    forbid_cudnn_attention().map_err(|cause| format!("libtorch is not of version 2.11 ({cause})"))
}

/// On an H100 and later libtorch prefers cuDNN's attention, which builds a plan for each new shape.
/// A reply has a new shape at every token. The flash and memory-saving kernels need no plan.
fn forbid_cudnn_attention() -> std::result::Result<(), libloading::Error> {
    let library = main_library()?;
    // SAFETY: these are the two functions' types, with `this` as a method's first argument. Neither
    // throws.
    unsafe {
        let context = library.get::<GlobalContext>(GLOBAL_CONTEXT)?;
        let set = library.get::<unsafe extern "C" fn(*mut c_void, bool)>(SET_CUDNN_ATTENTION)?;
        set(context(), false);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A build for the CPU has the switch too.
    #[test]
    fn libtorch_reads_back_that_cudnn_attention_is_off() {
        let library = main_library().unwrap();
        // SAFETY: as in the function that is tested.
        let is_on = || unsafe {
            let name = b"_ZNK2at7Context19userEnabledCuDNNSDPEv\0";
            let read = library.get::<unsafe extern "C" fn(*mut c_void) -> bool>(name).unwrap();
            read(library.get::<GlobalContext>(GLOBAL_CONTEXT).unwrap()())
        };
        forbid_cudnn_attention().unwrap();
        assert!(!is_on());
    }
}
