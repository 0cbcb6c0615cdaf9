//! Edits that are the user's own code.

use std::rc::Rc;

use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};
use tch::{TchError, Tensor};

/// Which token a row of an activation belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The index in the run's prompts.
    pub prompt: usize,
    /// Counted from the prompt's first token.
    pub position: usize,
}

type Closure = dyn Fn(&Tensor, &[Place]) -> Result<Tensor, TchError>;

#[derive(Clone)]
pub(super) struct Function {
    closure: Rc<Closure>,
    /// What stands for it in a key, or why nothing can.
    identity: Result<Identity, String>,
}

#[derive(Clone, Serialize)]
struct Identity {
    name: String,
    version: u32,
    input_digest: String,
}

impl Function {
    pub(super) fn anonymous(
        closure: impl Fn(&Tensor, &[Place]) -> Result<Tensor, TchError> + 'static,
    ) -> Self {
        let problem = "the work of an `Edit::with` cannot be stored, since its closure may hold \
                       anything; use `Edit::named`";
        Self { closure: Rc::new(closure), identity: Err(problem.into()) }
    }

    #[track_caller]
    pub(super) fn named<I: Serialize + 'static>(
        name: &str,
        version: u32,
        input: I,
        function: fn(&I, &Tensor, &[Place]) -> Result<Tensor, TchError>,
    ) -> Self {
        let mut hash = Sha256::new();
        let identity = match ciborium::into_writer(&input, &mut hash) {
            Ok(()) => {
                let input_digest = format!("{:x}", hash.finalize());
                Ok(Identity { name: name.into(), version, input_digest })
            }
            Err(error) => Err(format!("the input of the edit `{name}`: {error}")),
        };
        let full_name = format!("version {version} of the edit `{name}`");
        let identity = naikan_io::claim_name(&full_name, function as usize).and(identity);
        Self { closure: Rc::new(move |x, places| function(&input, x, places)), identity }
    }

    pub(super) fn call(&self, x: &Tensor, places: &[Place]) -> Result<Tensor, TchError> {
        (self.closure)(x, places)
    }
}

impl Serialize for Function {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.identity.as_ref().map_err(S::Error::custom)?.serialize(serializer)
    }
}
