/// What a family calls its tensors, without the final `.weight` or `.bias`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Names {
    /// Where the decoder may sit in a checkpoint.
    pub(crate) roots: &'static [&'static str],
    pub(crate) embedding: &'static str,
    pub(crate) learned_positions: Option<&'static str>,
    pub(crate) final_norm: &'static str,
    /// Followed by the block's number, and then by the names below.
    pub(crate) blocks: &'static str,
    pub(crate) attention_norm: &'static str,
    /// Query, key and value: three tensors, or one that holds them all.
    pub(crate) qkv: &'static [&'static str],
    /// Norms of each head's query and key.
    pub(crate) head_norms: Option<[&'static str; 2]>,
    pub(crate) attention_out: &'static str,
    pub(crate) mlp_norm: &'static str,
    /// Gate and up for a gated MLP; one tensor for a plain one.
    pub(crate) mlp_in: &'static [&'static str],
    pub(crate) mlp_out: &'static str,
    /// Norms of the attention's and the MLP's outputs.
    pub(crate) post_norms: Option<[&'static str; 2]>,
    /// Whether the blocks' matrices are stored `[in, out]`.
    pub(crate) transposed: bool,
}

impl Names {
    pub(super) const LLAMA: Self = Self {
        roots: &["model.", "language_model.model.", "model.language_model.", "language_model.", ""],
        embedding: "embed_tokens",
        learned_positions: None,
        final_norm: "norm",
        blocks: "layers",
        attention_norm: "input_layernorm",
        qkv: &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
        head_norms: None,
        attention_out: "self_attn.o_proj",
        mlp_norm: "post_attention_layernorm",
        mlp_in: &["mlp.gate_proj", "mlp.up_proj"],
        mlp_out: "mlp.down_proj",
        post_norms: None,
        transposed: false,
    };

    pub(super) const QWEN3: Self =
        Self { head_norms: Some(["self_attn.q_norm", "self_attn.k_norm"]), ..Self::LLAMA };

    pub(super) const GEMMA2: Self = Self {
        mlp_norm: "pre_feedforward_layernorm",
        post_norms: Some(["post_attention_layernorm", "post_feedforward_layernorm"]),
        ..Self::LLAMA
    };

    pub(super) const GEMMA3: Self = Self { head_norms: Self::QWEN3.head_norms, ..Self::GEMMA2 };

    pub(super) const GPT2: Self = Self {
        roots: &["transformer.", ""],
        embedding: "wte",
        learned_positions: Some("wpe"),
        final_norm: "ln_f",
        blocks: "h",
        attention_norm: "ln_1",
        qkv: &["attn.c_attn"],
        head_norms: None,
        attention_out: "attn.c_proj",
        mlp_norm: "ln_2",
        mlp_in: &["mlp.c_fc"],
        mlp_out: "mlp.c_proj",
        post_norms: None,
        transposed: true,
    };
}
