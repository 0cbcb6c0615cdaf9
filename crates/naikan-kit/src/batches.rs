/// How [`Lab::map`](crate::Lab::map) cuts its items into batches. A label alone converts into one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Batches {
    pub(crate) label: String,
    pub(crate) size: usize,
    pub(crate) in_every_shard: bool,
}

impl Batches {
    /// The default number of items in a batch.
    pub const SIZE: usize = 64;

    /// `label` names the work in its progress bar and in a dry run. It is no part of any key.
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), size: Self::SIZE, in_every_shard: false }
    }

    /// Sets the number of items in a batch. A prompt's numbers depend slightly on its batch, so
    /// another size computes everything again.
    pub fn with_size(self, size: usize) -> Self {
        Self { size, ..self }
    }

    /// What names the work.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The number of items in a batch.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Sets whether every shard gets all the results, as [`Lab::complete`](crate::Lab::complete)
    /// gives them. That is for work which later model work depends on. The default is false.
    pub fn with_every_shard(self, in_every_shard: bool) -> Self {
        Self { in_every_shard, ..self }
    }
}

impl From<&str> for Batches {
    fn from(label: &str) -> Self {
        Self::new(label)
    }
}

impl From<String> for Batches {
    fn from(label: String) -> Self {
        Self::new(label)
    }
}
