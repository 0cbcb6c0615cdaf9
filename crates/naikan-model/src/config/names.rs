/// What a family calls its tensors, without the final `.weight` or `.bias`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Names {
    /// Where the decoder may sit in a checkpoint.
    pub(crate) roots: &'static [&'static str],
    pub(crate) embedding: &'static str,
    pub(crate) learned_positions: Option<&'static str>,
    pub(crate) final_norm: &'static str,
    /// What the output head may be called. It is outside the root.
    pub(crate) heads: &'static [&'static str],
    /// Followed by the block's number, and then by the names below.
    pub(crate) blocks: &'static str,
    pub(crate) attention_norms: NormNames,
    /// Query, key and value: three tensors, or one that holds them all.
    pub(crate) qkv: &'static [&'static str],
    pub(crate) qkv_order: QkvOrder,
    /// What `self_attn.q_norm` and `self_attn.k_norm` normalise, if there are such norms.
    pub(crate) qk_norm_scope: Option<NormScope>,
    pub(crate) attention_out: &'static str,
    pub(crate) mlp_norms: NormNames,
    pub(crate) mlp: MlpNames,
    /// Whether the blocks' matrices are stored `[in, out]`.
    pub(crate) transposed: bool,
}

/// The norms around attention, or around the MLP.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct NormNames {
    pub(crate) before: Option<&'static str>,
    pub(crate) after: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct MlpNames {
    /// The gate and the up projection, or one tensor that holds all there is.
    pub(crate) input: &'static [&'static str],
    pub(crate) output: &'static str,
    pub(crate) is_gated: bool,
}

/// The order of the rows that give queries, keys and values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum QkvOrder {
    /// All queries, then all keys, then all values.
    ByPart,
    /// The first head's query, key and value, then the second head's.
    ByHead,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum NormScope {
    EachHead,
    AllHeads,
}

/// What the router and the experts of a mixture are called.
pub(crate) struct MixtureNames {
    pub(crate) router: &'static str,
    /// Followed by an expert's number and the names in `expert`, or else by `gate_up_proj` and
    /// `down_proj`, which hold all the experts.
    pub(crate) experts: &'static str,
    pub(crate) expert: MlpNames,
}

impl MixtureNames {
    /// As Mixtral's own files have them.
    pub(crate) const MIXTRAL: Self = Self {
        router: "block_sparse_moe.gate",
        experts: "block_sparse_moe.experts",
        expert: MlpNames { input: &["w1", "w3"], output: "w2", is_gated: true },
    };

    /// As Qwen's files have them, and transformers 5 does in memory for both families.
    pub(crate) const COMMON: Self = Self {
        router: "mlp.gate",
        experts: "mlp.experts",
        expert: MlpNames { input: &["gate_proj", "up_proj"], output: "down_proj", is_gated: true },
    };
}

impl NormNames {
    const fn before(name: &'static str) -> Self {
        Self { before: Some(name), after: None }
    }

    const fn after(name: &'static str) -> Self {
        Self { before: None, after: Some(name) }
    }

    const fn around(before: &'static str, after: &'static str) -> Self {
        Self { before: Some(before), after: Some(after) }
    }
}

impl Names {
    pub(super) const LLAMA: Self = Self {
        roots: &["model.", "language_model.model.", "model.language_model.", "language_model.", ""],
        embedding: "embed_tokens",
        learned_positions: None,
        final_norm: "norm",
        heads: &["lm_head", "language_model.lm_head"],
        blocks: "layers",
        attention_norms: NormNames::before("input_layernorm"),
        qkv: &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
        qkv_order: QkvOrder::ByPart,
        qk_norm_scope: None,
        attention_out: "self_attn.o_proj",
        mlp_norms: NormNames::before("post_attention_layernorm"),
        mlp: MlpNames {
            input: &["mlp.gate_proj", "mlp.up_proj"],
            output: "mlp.down_proj",
            is_gated: true,
        },
        transposed: false,
    };

    pub(super) const QWEN3: Self = Self { qk_norm_scope: Some(NormScope::EachHead), ..Self::LLAMA };

    pub(super) const PHI3: Self = Self {
        qkv: &["self_attn.qkv_proj"],
        mlp: MlpNames { input: &["mlp.gate_up_proj"], ..Self::LLAMA.mlp },
        ..Self::LLAMA
    };

    pub(super) const OLMO2: Self = Self {
        attention_norms: NormNames::after("post_attention_layernorm"),
        qk_norm_scope: Some(NormScope::AllHeads),
        mlp_norms: NormNames::after("post_feedforward_layernorm"),
        ..Self::LLAMA
    };

    pub(super) const GEMMA2: Self = Self {
        attention_norms: NormNames::around("input_layernorm", "post_attention_layernorm"),
        mlp_norms: NormNames::around("pre_feedforward_layernorm", "post_feedforward_layernorm"),
        ..Self::LLAMA
    };

    pub(super) const GEMMA3: Self =
        Self { qk_norm_scope: Some(NormScope::EachHead), ..Self::GEMMA2 };

    pub(super) const GPT2: Self = Self {
        roots: &["transformer.", ""],
        embedding: "wte",
        learned_positions: Some("wpe"),
        final_norm: "ln_f",
        heads: &["lm_head"],
        blocks: "h",
        attention_norms: NormNames::before("ln_1"),
        qkv: &["attn.c_attn"],
        qkv_order: QkvOrder::ByPart,
        qk_norm_scope: None,
        attention_out: "attn.c_proj",
        mlp_norms: NormNames::before("ln_2"),
        mlp: MlpNames { input: &["mlp.c_fc"], output: "mlp.c_proj", is_gated: false },
        transposed: true,
    };

    pub(super) const GPT_NEOX: Self = Self {
        roots: &["gpt_neox.", ""],
        embedding: "embed_in",
        final_norm: "final_layer_norm",
        heads: &["embed_out", "lm_head"],
        qkv: &["attention.query_key_value"],
        qkv_order: QkvOrder::ByHead,
        attention_out: "attention.dense",
        mlp: MlpNames {
            input: &["mlp.dense_h_to_4h"],
            output: "mlp.dense_4h_to_h",
            is_gated: false,
        },
        ..Self::LLAMA
    };
}
