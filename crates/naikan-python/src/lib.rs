//! The compiled part of the Python package. It converts arguments and results, and the other crates
//! do the work.
//!
//! The doc comment of a class, a method or a function is its docstring. `copy_docstrings.py` copies
//! them into the type stubs.

#![allow(clippy::too_many_arguments, reason = "in Python they are keywords with defaults")]

mod analyses;
mod arrays;
mod call;
mod error;
mod inputs;
mod logic;
mod mixed;
mod model;
mod probes;
mod shown;
mod studies;

use std::num::NonZeroU16;

use pyo3::prelude::*;

/// Limits naikan, and with it PyTorch, to this many CPU threads. The default is all
/// cores.
#[pyfunction]
fn set_threads(threads: NonZeroU16) {
    naikan_model::set_threads(threads);
}

/// The compiled part of naikan.
#[pymodule(name = "_native")]
mod native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::analyses::{
        Analysis,
        attention::{Attention, attention},
        lens::{JacobianLens, Readings, lens},
        patch::{Effects, patch},
        probe_layers::{Curve, probe_layers},
        steer::{Sweep, steer},
    };
    #[pymodule_export]
    use crate::error::{Caution, Error};
    #[pymodule_export]
    use crate::logic::{equivalent, paraphrase, prove};
    #[pymodule_export]
    use crate::mixed::MixedModel;
    #[pymodule_export]
    use crate::model::{Affine, Edit, Jacobians, Model, Norm, Prompt, Reply, Scores, Weights};
    #[pymodule_export]
    use crate::probes::{Concepts, Probe, Regression, RelationalEmbedding, Subspace, split};
    #[pymodule_export]
    use crate::set_threads;
    #[pymodule_export]
    use crate::shown::{Estimate, Figure, Report};
    #[pymodule_export]
    use crate::studies::{StudyRun, plan_study, run_study, study_options};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.setattr("__version__", env!("CARGO_PKG_VERSION"))?;
        let end_all_work = wrap_pyfunction!(crate::call::end_all_work, module)?;
        module.py().import("atexit")?.call_method1("register", (end_all_work,))?;
        Ok(())
    }
}
