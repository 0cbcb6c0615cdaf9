from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

_Array: TypeAlias = NDArray[np.floating[Any]]
_Path: TypeAlias = str | PathLike[str]
_Texts: TypeAlias = str | Iterable[str]
_Prompts: TypeAlias = str | Prompt | Iterable[str | Prompt]
_Edits: TypeAlias = Edit | Iterable[Edit] | None
_Positions: TypeAlias = str | int
_Layers: TypeAlias = int | Iterable[int] | None
_Label: TypeAlias = str | float
_Labels: TypeAlias = Iterable[Any]
_Table: TypeAlias = dict[str, list[Any]]
_Notation: TypeAlias = Literal["unicode", "nltk", "tptp", "english"]
_ProbeMethod: TypeAlias = Literal["logistic", "svm", "mean-difference"]
_Study: TypeAlias = Literal["lhc_geo", "lhc", "ambiguity", "equivalence", "dual_task"]
__version__: str
__all__ = [
    "Affine",
    "Analysis",
    "Attention",
    "Caution",
    "Concepts",
    "Curve",
    "Edit",
    "Effects",
    "Error",
    "Estimate",
    "Figure",
    "JacobianLens",
    "Jacobians",
    "MixedModel",
    "Model",
    "Norm",
    "Probe",
    "Prompt",
    "Readings",
    "Regression",
    "RelationalEmbedding",
    "Reply",
    "Report",
    "Scores",
    "StudyRun",
    "Subspace",
    "Sweep",
    "Weights",
    "attention",
    "equivalent",
    "lens",
    "paraphrase",
    "patch",
    "plan_study",
    "probe_layers",
    "prove",
    "run_study",
    "set_threads",
    "split",
    "steer",
    "study_options",
]

class Error(Exception):
    """A call was refused, or its work failed. The message names the cause."""

class Caution(UserWarning):
    """The category of naikan's warnings: a reason to doubt an input or a result."""

def set_threads(threads: int) -> None:
    """Limits naikan, and with it PyTorch, to this many CPU threads. The default is all
    cores.
    """

@final
class Model:
    """A language model, from a folder or a hub id with an optional `@revision`.

    `device` is "auto", "cpu", "cuda:N", "mps", or a list such as "cuda:0,cuda:1" to
    spread the layers over. `dtype` is "f32", "bf16", "f16" or "f64". The default is f32
    on a CPU, and the checkpoint's own elsewhere. `nf4` holds the blocks' projections in 4
    bits.

    Wherever prompts are wanted, each is a text or a `Prompt`, and one alone is a list of
    one. No call changes the model. Calls from several threads take turns.
    """

    def __new__(
        cls,
        name: _Path,
        *,
        device: str = "auto",
        dtype: Literal["f32", "bf16", "f16", "f64"] | None = None,
        nf4: bool = False,
    ) -> Model: ...
    @property
    def name(self) -> str:
        """The folder or hub id that it was loaded from."""

    @property
    def device(self) -> str:
        """The devices that it is on."""

    @property
    def dtype(self) -> str:
        """The precision that it runs in."""

    @property
    def layers(self) -> int:
        """The number of blocks."""

    @property
    def width(self) -> int:
        """The width of the residual stream."""

    @property
    def heads(self) -> int:
        """The number of query heads in a block."""

    @property
    def kv_heads(self) -> int:
        """The number of key and value heads in a block."""

    @property
    def head_dim(self) -> int:
        """The width of one head."""

    @property
    def mlp_width(self) -> int:
        """The number of neurons in an MLP."""

    @property
    def vocabulary(self) -> int:
        """The number of logits."""

    @property
    def context(self) -> int:
        """The most tokens that a prompt and its reply may hold."""

    @property
    def sites(self) -> list[str]:
        """Every site that can be captured or edited, such as "resid_post.3", in the order of a
        pass.
        """

    @property
    def weights(self) -> Weights:
        """Its weights, to read."""

    def prompt(self, template: str, /, **spans: str) -> Prompt:
        """Fills a template, and makes each value a named span.

        After `model.prompt("{city} is in", city="Osaka")`, the positions "last:city" are the
        last token of Osaka. `{{` and `}}` are literal braces.
        """

    def prompt_of_ids(self, ids: Iterable[int]) -> Prompt:
        """A prompt of exactly these tokens."""

    def chat(
        self,
        conversation: str | Iterable[dict[str, Any]],
        /,
        *,
        system: str | None = None,
        reply: str = "",
        thinking: bool | None = None,
        **spans: str,
    ) -> Prompt:
        """A prompt in the model's chat format, ready for the assistant's turn.

        `conversation` is the user's turn, which with `spans` is a template as in `prompt`. Or
        it is a list of dicts with "role", "content" and perhaps "spans". `reply` starts the
        assistant's turn. `thinking` is the chat template's `enable_thinking`.
        """

    def read_prompts(
        self, path: _Path, *, column: str | None = None, chat: bool = False
    ) -> list[Prompt]:
        """The prompts of a file, as the commands read it: a prompt a line, a table or JSONL.

        `column` names the column or field that holds them. With `chat`, each is the user's
        turn.
        """

    def decode(self, ids: int | Iterable[int]) -> str:
        """The text that these tokens spell, special ones included."""

    def capture(
        self,
        prompts: _Prompts,
        sites: _Texts,
        positions: _Positions = ...,
        *,
        edits: _Edits = None,
        mean: bool = False,
    ) -> dict[str, Any]:
        """The activations at each of `sites`, after any `edits`.

        A site is such as "resid_post.3", and "resid_post" alone is that of every block.
        `positions` is "last" by default. It may be an index, "all", "span:NAME",
        "first:NAME", "last:NAME" or "predicting:NAME".

        At "last", an index, "first:NAME" and "last:NAME" a site gives one array,
        `[prompts, width]` or `[prompts, heads, head_dim]`. So does `mean`, which averages
        each prompt's positions. Otherwise, and always for "scores" and "pattern", it gives a
        list with `[positions, ...]` for each prompt.
        """

    def generate(
        self,
        prompts: _Prompts,
        *,
        max_tokens: int = 64,
        edits: _Edits = None,
        temperature: float = 0.0,
        seed: int = 0,
        top_k: int | None = None,
        top_p: float | None = None,
        repetition_penalty: float = 1.0,
        stop: _Texts | None = None,
        capture: _Texts | None = None,
        positions: _Positions = ...,
    ) -> list[Reply]:
        """A reply to each prompt, under any `edits`.

        It is greedy unless `temperature` is above 0. A sampled reply depends only on `seed`,
        its prompt and which copy of that prompt it answers. It ends as soon as it holds one
        of the texts `stop`. The sites `capture` are kept at `positions`, which is "generated"
        by default, in each reply's `captures`.
        """

    def score(
        self,
        prompts: _Prompts,
        candidates: _Texts | Iterable[Iterable[str]],
        *,
        edits: _Edits = None,
    ) -> Scores:
        """How likely each candidate is to follow each prompt, under any `edits`.

        `candidates` is one list of texts for all prompts, or a list of equally many for each.
        A candidate is joined to its prompt as it is, so in English it starts with a space. A
        prompt that was made from ids cannot be scored.
        """

    def jacobians(
        self,
        prompts: _Prompts,
        *,
        of: _Texts,
        by: str,
        of_positions: _Positions = ...,
        by_position: _Positions = ...,
        mean: bool = False,
        edits: _Edits = None,
        autograd: bool = False,
    ) -> dict[str, Jacobians]:
        """The exact derivative of the state at each of the sites `of` by the state at the site
        `by`.

        The object's state is its mean over the positions `of_positions`, and the subject's is
        that at the one position `by_position`. Both are "last" by default. With `mean`, only
        the prompts' mean is kept, which needs the memory of one Jacobian. `autograd` insists
        on the slower reference.
        """

    def logit_lens(self, states: ArrayLike) -> _Array:
        """The logits, `[..., vocabulary]`, that states `[..., width]` would give if they left
        the last block.
        """

@final
class Prompt:
    """Tokens with named spans. `Model.prompt`, `Model.chat` and `Model.read_prompts` make
    them.
    """

    @property
    def text(self) -> str | None:
        """Its text, or None if it was made from ids."""

    @property
    def ids(self) -> list[int]:
        """Its tokens' ids, special ones included."""

    @property
    def tokens(self) -> list[str]:
        """What each token spells."""

    @property
    def spans(self) -> dict[str, range]:
        """The positions of each span's tokens."""

@final
class Edit:
    """A change to the activation `x` of some tokens. A call takes one or a list of them as
    `edits`.

    `site` is a site or a list of sites, and "resid_post" alone is that of every block.
    `positions` is "all" by default, which includes generated tokens. Besides those of
    `Model.capture` there are "prompt", "generated", "replying", "reply:TEXT" and
    "from-reply:TEXT". With `head`, `x` is that head's part.

    `vectors` is one vector for all prompts, or has a row for each.
    """

    @staticmethod
    def add(
        site: _Texts,
        vectors: ArrayLike,
        strength: float = 1.0,
        *,
        positions: _Positions = ...,
        head: int | None = None,
        by_norm: bool = False,
    ) -> Edit:
        """`x + strength * v`. With `by_norm` it is `x + strength * |x| * v`."""

    @staticmethod
    def replace(
        site: _Texts, vectors: ArrayLike, *, positions: _Positions = ..., head: int | None = None
    ) -> Edit:
        """`v`. With a mean activation this is mean ablation."""

    @staticmethod
    def patch(
        site: str,
        activations: Iterable[ArrayLike],
        *,
        positions: _Positions,
        head: int | None = None,
    ) -> Edit:
        """Another call's activations at one site, position by position.

        `activations` is what `Model.capture` gave for the site. That call had as many
        prompts, or one.
        """

    @staticmethod
    def project_out(
        site: _Texts, vectors: ArrayLike, *, positions: _Positions = ..., head: int | None = None
    ) -> Edit:
        """`x` less its component along `v`.

        That is one direction for each prompt. To remove a subspace, give a list with an edit
        for each vector of an orthonormal basis.
        """

    @staticmethod
    def scale(
        site: _Texts, factor: float, *, positions: _Positions = ..., head: int | None = None
    ) -> Edit:
        """`factor * x`."""

    @staticmethod
    def ablate(site: _Texts, *, positions: _Positions = ..., head: int | None = None) -> Edit:
        """Zero."""

    @staticmethod
    def window(
        site: _Texts,
        size: int,
        *,
        keep: _Positions | None = None,
        positions: _Positions = ...,
        head: int | None = None,
    ) -> Edit:
        """At a site "scores": each query sees only its last `size` keys, and those at the
        positions `keep`.
        """

    @staticmethod
    def function(
        site: _Texts,
        function: Callable[..., ArrayLike],
        *,
        positions: _Positions = ...,
        head: int | None = None,
        places: bool = False,
    ) -> Edit:
        """`function(x)`, which takes an array `[tokens, ...]` and returns one of the same shape.

        It is called for each batch and each generated token, with the tokens of many prompts,
        so it should treat each row on its own. With `places` it is
        `function(x, prompts, positions)`, where two arrays give each row's prompt and its
        position in that prompt.

        At "scores" and "pattern" it is called for one position at a time, and the last axis
        has the keys up to that position.
        """

@final
class Reply:
    """What the model wrote after one prompt. `str(reply)` is its text."""

    @property
    def text(self) -> str:
        """The text before the end token or the stop text."""

    @property
    def ids(self) -> list[int]:
        """Its tokens, with those of a stop text but without an end token."""

    @property
    def stop(self) -> Literal["end_of_turn", "text", "max_tokens", "context"]:
        """Why it ended: "end_of_turn", "text", "max_tokens" or "context"."""

    @property
    def edited(self) -> list[int]:
        """For each edit, at how many positions it applied. It is 0 if the edit waited for a text
        in vain.
        """

    @property
    def captures(self) -> dict[str, _Array]:
        """An array `[positions, ...]` for each site that was captured."""

@final
class Scores:
    """How likely some continuations are. Logarithms are natural."""

    @property
    def totals(self) -> _Array:
        """The log-probability of each whole continuation, `[prompts, candidates]`."""

    @property
    def log_probs(self) -> list[list[_Array]]:
        """The log-probability of each token: for each prompt, an array for each candidate."""

    @property
    def ids(self) -> list[list[list[int]]]:
        """Those tokens' ids."""

@final
class Jacobians:
    """The derivative `J` of an object's state `o` by a subject's state `s`. Heads lie side
    by side.
    """

    @property
    def weight(self) -> _Array:
        """`J`, `[prompts, object, subject]`, or its mean, `[object, subject]`."""

    @property
    def bias(self) -> _Array:
        """`o - J s`, `[prompts, object]`, or its mean, `[object]`."""

    @property
    def subjects(self) -> _Array:
        """`s`, `[prompts, subject]`."""

    @property
    def objects(self) -> _Array:
        """`o`, `[prompts, object]`."""

@final
class Weights:
    """A model's weights. Each array is a copy, so changing it changes no model.

    An activation is a row, and a matrix multiplies it from the right:
    `y = x @ weight + bias`. That is TransformerLens's orientation, and the transpose of
    `torch.nn.Linear`'s. Nothing is centred, and no norm is folded in.
    """

    def embedding(self) -> _Array:
        """`[vocabulary, width]`. A token's row is its activation at the site "embed"."""

    def positions(self) -> _Array | None:
        """`[context, width]` if the model has learned positions, as GPT-2 has, and otherwise
        None.
        """

    def unembedding(self, ids: int | Iterable[int] | None = None) -> _Array:
        """`[width, vocabulary]`, or the columns of the tokens `ids`. It takes "final_norm" to
        the logits.
        """

    def queries(self, layer: int) -> Affine:
        """Each head's Q, `[heads, width, head_dim]`. Any head norm and rope come after it."""

    def keys(self, layer: int) -> Affine:
        """Each key-value head's K, `[kv_heads, width, head_dim]`."""

    def values(self, layer: int) -> Affine:
        """Each key-value head's V, `[kv_heads, width, head_dim]`."""

    def outputs(self, layer: int) -> Affine:
        """Each head's O, `[heads, head_dim, width]`. The bias is added once, to the sum over
        heads.
        """

    def mlp_gate(self, layer: int) -> Affine | None:
        """The MLP's gate, `[width, mlp_width]`, or None if it has none."""

    def mlp_input(self, layer: int) -> Affine:
        """The MLP's input or up projection, `[width, mlp_width]`."""

    def mlp_output(self, layer: int) -> Affine:
        """The MLP's output projection, `[mlp_width, width]`."""

    def norms(self, layer: int) -> dict[str, Norm]:
        """Those that a block has of "before_attention", "after_attention", "before_mlp" and
        "after_mlp".
        """

    def final_norm(self) -> Norm:
        """The norm after the last block."""

@final
class Affine:
    """`y = x @ weight + bias`."""

    @property
    def weight(self) -> _Array:
        """`[in, out]`, or `[heads, in, out]`."""

    @property
    def bias(self) -> _Array | None:
        """None in a family without one."""

@final
class Norm:
    """`y = gain * x / sqrt(mean(x ** 2) + eps)`.

    With a bias it is a LayerNorm, which first takes the mean from `x`, and last adds the
    bias.
    """

    @property
    def gain(self) -> _Array:
        """`[width]`. For Gemma it is one more than the stored weight."""

    @property
    def bias(self) -> _Array | None:
        """`[width]`, or None."""

    @property
    def eps(self) -> float:
        """What keeps the root above zero."""

@final
class Estimate:
    """A value with its 95% interval. `float(estimate)` is the value, and so is
    `f"{estimate:.2f}"`.
    """

    @property
    def value(self) -> float:
        """The value."""

    @property
    def low(self) -> float | None:
        """The interval's lower end, or None if the data cannot show how uncertain the value is."""

    @property
    def high(self) -> float | None:
        """The interval's upper end, or None."""

    def __float__(self) -> float: ...
    def __format__(self, format: str, /) -> str: ...

@final
class Figure:
    """A figure, which shows itself in a notebook."""

    @property
    def svg(self) -> str:
        """Its source, as a self-contained SVG."""

    def save(self, path: _Path) -> None:
        """Writes it to a file whose name ends in `.svg`."""

@final
class Report:
    """Text, tables and figures. A notebook shows all of it, and `print` the text and the
    tables.
    """

    def save(self, path: _Path) -> None:
        """Writes it as one self-contained page, to a file whose name ends in `.html`."""

@disjoint_base
class Analysis:
    """What every analysis returns. A notebook shows its report."""

    @property
    def report(self) -> Report:
        """The page that the command of the same name writes."""

    @property
    def cautions(self) -> list[str]:
        """Any reasons to doubt the result. Each was also a `Caution`."""

    def table(self) -> _Table:
        """Its tidy table, for `pandas.DataFrame`."""

    def to_dict(self) -> dict[str, Any]:
        """Its fields in the command's `results.json`."""

def patch(
    model: Model,
    clean: _Prompts,
    corrupted: _Prompts,
    answer: _Texts,
    foil: _Texts,
    *,
    site: str = "resid_pre",
    layers: _Layers = None,
    method: Literal["exact", "gradient", "direct"] = "exact",
    by: Literal["position", "head"] | None = None,
    positions: _Positions | None = None,
    groups: _Labels | None = None,
    fold_value_biases: bool = False,
) -> Effects:
    """Finds where a model carries the difference between clean and corrupted prompts.

    The metric is logit(answer) - logit(foil) at the last token. Clean activations go into
    the corrupted run, and an effect is (patched - corrupted) / (clean - corrupted).
    `answer` and `foil` are each one token, so in English they start with a space. Each is
    one text for all pairs, or has one for each.

    `site` is swept in `layers`, which are all by default. `method` is "exact", "gradient"
    for attribution patching, or "direct" for direct logit attribution. `by` is "head" at
    a site with heads, and otherwise "position". A head is patched at `positions`, or at
    all. An interval leaves out whole `groups`. `fold_value_biases` gives direct shares as
    TransformerLens does.

    The two prompts of a pair have equally many tokens. To sweep pairs of different
    lengths by position, make them with `Model.prompt`, whose spans align them.
    """

@final
class Effects(Analysis):
    """What `patch` found. Its table has a row for each layer and column, with the effect's
    95% interval.
    """

    @property
    def values(self) -> _Array:
        """The effects, `[layers, columns]`. From the direct method they are shares, in logits."""

    @property
    def layers(self) -> list[int]:
        """The layer of each row."""

    @property
    def columns(self) -> list[str]:
        """Each column's head, or its token in the first clean prompt. A span's name is in
        brackets.
        """

    @property
    def clean(self) -> Estimate:
        """The mean metric after the clean prompts."""

    @property
    def corrupted(self) -> Estimate:
        """The mean metric after the corrupted prompts."""

    def figure(self) -> Figure:
        """The map, with the first layer at the bottom."""

    def table_by_pair(self) -> _Table:
        """A table with a row for each pair, layer and column, in logits."""

    def table_of_shares(self) -> _Table:
        """From the direct method: a table of every part's share. They sum to the clean metric."""

def lens(
    model: Model,
    prompts: _Prompts,
    *,
    top: int = 5,
    positions: _Positions = ...,
    jacobians: JacobianLens | None = None,
) -> Readings:
    """Reads the `top` likeliest next tokens from every layer, at `positions`, which are
    "all" by default.

    It is the logit lens, unless `jacobians` is given.
    """

@final
class Readings(Analysis):
    """What `lens` read. Its table has a row for each prompt, layer, position and rank."""

    def tokens(self, prompt: int = 0) -> list[list[list[str]]]:
        """One prompt's likeliest tokens, as lists `[layer][position][rank]`."""

    def probabilities(self, prompt: int = 0) -> _Array:
        """Those tokens' probabilities, `[layers, positions, ranks]`."""

    def figure(self, prompt: int = 0) -> Figure:
        """One prompt's likeliest token at each layer, for its last 24 positions."""

@final
class JacobianLens:
    """For each layer but the last, a mean Jacobian that carries a state into the last
    layer's terms.
    """

    @staticmethod
    def fit(
        model: Model, texts: _Prompts, *, max_tokens: int = 128, skip_first: int = 16
    ) -> JacobianLens:
        """Fits it on the first `max_tokens` tokens of each text, less the first `skip_first` and
        the last.

        Published lenses use a hundred to a thousand texts.
        """

    @staticmethod
    def load(path: _Path) -> JacobianLens:
        """Reads what `save` or the command `lens` wrote. Only the model that it was fitted on
        can use it.
        """

    def save(self, path: _Path) -> None:
        """Writes it to a safetensors file."""

    def matrix(self, layer: int) -> _Array:
        """One layer's matrix, `[width, width]`, whose rows are the last layer's coordinates."""

def attention(model: Model, prompts: _Prompts, heads: _Texts) -> Attention:
    """Finds where attention heads look in each prompt.

    Each of `heads` is a text. "9.6" is head 6 of layer 9, and "12" is every head of layer
    12.
    """

@final
class Attention(Analysis):
    """What `attention` found. Its table has a row for each prompt, head, query and key that
    the query sees.
    """

    @property
    def heads(self) -> list[str]:
        """The heads, such as "9.6"."""

    def weights(self, prompt: int = 0) -> _Array:
        """One prompt's patterns, `[heads, queries, keys]`."""

    def figure(self, prompt: int = 0) -> Figure:
        """One prompt's patterns, with a panel for each head."""

def probe_layers(
    model: Model,
    prompts: _Prompts,
    labels: _Labels,
    *,
    groups: _Labels | None = None,
    parts: Iterable[str] | None = None,
    task: Literal["classification", "regression"] | None = None,
    site: str = "resid_post",
    layers: _Layers = None,
    positions: _Positions = ...,
    seed: int = 0,
) -> Curve:
    """Finds the layers in which a label can be read linearly from a prompt's state.

    The rows are split 60:20:20 by `seed`, unless `parts` gives each "train", "validation"
    or "test". The rows of one of the `groups` stay together. The penalty and the best
    layer are chosen on the validation rows, and every score is on the test rows, beside
    shuffled labels and probes on the text alone.

    `task` is "classification" or "regression". By default texts and categoricals are
    classes. Numbers are measurements if they have fractions and over 10 values, or are
    whole and have over 20 values with fewer than 5 rows to each.

    The state is that of `site` at `positions`, which is "last" by
    default. Several positions give their mean.
    """

@final
class Curve(Analysis):
    """What `probe_layers` found. A score is an accuracy or an R² on the test rows.

    Its table has a row for each layer's probe and for its control, and one for each
    baseline.
    """

    @property
    def probe(self) -> Probe | Regression:
        """The best layer's probe, fitted on the training and validation rows."""

    @property
    def layers(self) -> list[int]:
        """The layers that were probed."""

    @property
    def task(self) -> Literal["classification", "regression"]:
        """It is "classification", scored by accuracy, or "regression", scored by R²."""

    @property
    def scores(self) -> _Array:
        """Each one's score."""

    @property
    def best_layer(self) -> int:
        """The layer that the validation rows chose. The highest of the test scores would flatter
        the probe.
        """

    @property
    def best_score(self) -> Estimate:
        """That layer's score."""

    @property
    def lead_over_text(self) -> Estimate | None:
        """That score less the score of a probe on the words or the tokens alone."""

    def figure(self) -> Figure:
        """The score by layer, with the control and the baselines."""

    def table_of_items(self) -> _Table:
        """A table with each row's part, and for a test row what the best layer's probe read."""

def steer(
    model: Model,
    positive: _Prompts,
    negative: _Prompts,
    prompts: _Prompts,
    *,
    layers: _Layers = None,
    strengths: float | Iterable[float] | None = None,
    positions: _Positions = ...,
    random: int = 3,
    max_tokens: int = 16,
    temperature: float = 1.0,
    max_cost: float = 1.2,
    seed: int = 0,
) -> Sweep:
    """Makes a steering vector from two sets of texts, and tries it at each layer and
    strength.

    A layer's vector is the mean state of half of the `positive` texts less that of the
    `negative` ones, read at `positions`, which is "last" by default. Two lists of one
    length are taken for pairs. Its effect is how much it favours held-out positive texts
    over negative ones. Its cost is the factor by which it raises the perplexity of the
    model's own replies to `prompts`, which are sampled at `temperature`.

    The chosen setting has the largest validation effect at a cost of at most `max_cost`.
    The default `strengths` are -1, 0.5, 1 and 2. So many `random` vectors of the same
    length are tried beside each.
    """

@final
class Sweep(Analysis):
    """What `steer` found. Its table has a row for each layer, strength and vector, on the
    test texts.

    If no setting within the limit on cost has a positive effect, none is chosen, and its
    fields are None.
    """

    @property
    def layer(self) -> int | None:
        """The chosen layer."""

    @property
    def strength(self) -> float | None:
        """The chosen strength."""

    @property
    def effect(self) -> Estimate | None:
        """The chosen setting's effect on the test texts, in nats for each token."""

    @property
    def cost(self) -> Estimate | None:
        """The factor by which the chosen setting raises the perplexity of the test replies."""

    @property
    def vectors(self) -> dict[str, _Array]:
        """Each site's vector at strength 1."""

    def edit(self) -> Edit:
        """The chosen setting, for the `edits` of `Model.generate`."""

    def save(self, path: _Path) -> None:
        """Writes the chosen vector, times its strength, to a safetensors file."""

    def figure(self) -> Figure:
        """The effect and the logarithm of the cost, by layer and strength."""

    def figure_with_controls(self) -> Figure:
        """For each strength, the effect and the cost by layer beside the random vectors'."""

def split(
    labels: _Labels, *, groups: _Labels | None = None, shares: Sequence[float] = ..., seed: int = 0
) -> NDArray[np.str_]:
    """Each row's part: "train", "validation" or "test".

    `shares` are their sizes, which are 0.6, 0.2 and 0.2 by default. One may be 0. The
    rows of one of the `groups` stay together. Unless the labels are measurements, each is
    spread as evenly as that allows. So with few rows to a label the sizes can miss the
    shares, and a `Caution` says so.
    """

@final
class Probe:
    """A fitted linear classifier. Its weights apply to features as they were given.

    Features are `[rows, width]`, and labels are texts or numbers.
    """

    @staticmethod
    def fit(
        features: ArrayLike,
        labels: _Labels,
        *,
        method: _ProbeMethod = "logistic",
        c: float = 1.0,
        balanced: bool = False,
        standardise: bool = False,
    ) -> Probe:
        """Fits all rows with one penalty.

        `method` is "logistic" or "svm", which are scikit-learn's `LogisticRegression` and
        `LinearSVC` with its `C`, or "mean-difference". `balanced` gives each class the same
        weight in all.
        """

    @staticmethod
    def search(
        features: ArrayLike,
        labels: _Labels,
        parts: Iterable[str],
        *,
        method: _ProbeMethod = "logistic",
        cs: Iterable[float] | None = None,
        balanced: bool = False,
        standardise: bool = True,
    ) -> Probe:
        """Fits the training rows, chooses C on the validation rows, refits on both, and scores
        the test rows.

        `parts` is as `split` gives it. The default `cs` are the powers of ten from 0.0001 to
        1.
        """

    @staticmethod
    def load(path: _Path) -> Probe:
        """Reads what `save` or a command wrote.

        Its classes are whole numbers or booleans if all are spelt so, and otherwise texts.
        """

    def save(self, path: _Path) -> None:
        """Writes it to a safetensors file."""

    @property
    def classes(self) -> NDArray[Any]:
        """The labels, sorted."""

    @property
    def weights(self) -> _Array:
        """`[classes, width]`. With two classes there is one row, and a positive score means the
        second.
        """

    @property
    def intercepts(self) -> _Array:
        """One for each row of weights."""

    @property
    def converged(self) -> bool:
        """Whether the solver reached the optimum."""

    @property
    def selection(self) -> dict[str, Any] | None:
        """From `search`: the chosen "c", each that was "tried", "validation_macro_f1" and
        "test_macro_f1".
        """

    def predict(self, features: ArrayLike) -> NDArray[Any]:
        """Each row's class."""

    def scores(self, features: ArrayLike) -> _Array:
        """`features @ weights.T + intercepts`."""

    def probabilities(self, features: ArrayLike) -> _Array:
        """`[rows, classes]`. Only logistic regression has them."""

    def direction(self, label: _Label) -> _Array:
        """The unit vector along which one class's score rises fastest: a direction to steer in."""

@final
class Regression:
    """A fitted ridge regression. Its weights apply to features, `[rows, width]`, as they
    were given.
    """

    @staticmethod
    def fit(
        features: ArrayLike, values: ArrayLike, *, alpha: float = 1.0, standardise: bool = False
    ) -> Regression:
        """Fits all rows, as scikit-learn's `Ridge` does with its `alpha`."""

    @staticmethod
    def search(
        features: ArrayLike,
        values: ArrayLike,
        parts: Iterable[str],
        *,
        alphas: Iterable[float] | None = None,
        standardise: bool = True,
    ) -> Regression:
        """Fits the training rows, chooses alpha on the validation rows, refits on both, and
        scores the test rows.

        `parts` is as `split` gives it.
        """

    @staticmethod
    def load(path: _Path) -> Regression:
        """Reads what `save` or a command wrote."""

    def save(self, path: _Path) -> None:
        """Writes it to a safetensors file."""

    @property
    def weights(self) -> _Array:
        """`[width]`. The prediction rises along them."""

    @property
    def intercept(self) -> float:
        """The prediction where every feature is zero."""

    @property
    def selection(self) -> dict[str, Any] | None:
        """From `search`: the chosen "alpha", each that was "tried", "validation_r2" and
        "test_r2".
        """

    def predict(self, features: ArrayLike) -> _Array:
        """`features @ weights + intercept`."""

@final
class RelationalEmbedding:
    """A linear map from a subject's state to its object's: `o = weight @ s + bias`
    (Hernandez et al., 2024).

    `weight` and `bias` are as `Model.jacobians` gives them with `mean`. `layers` are the
    subject's and the object's.
    """

    def __new__(
        cls, weight: ArrayLike, bias: ArrayLike, layers: tuple[int, int]
    ) -> RelationalEmbedding: ...
    @staticmethod
    def load(path: _Path) -> RelationalEmbedding:
        """Reads what `save` wrote."""

    def save(self, path: _Path) -> None:
        """Writes it to a safetensors file."""

    @property
    def weight(self) -> _Array:
        """`[object, subject]`."""

    @property
    def bias(self) -> _Array:
        """`[object]`."""

    @property
    def layers(self) -> tuple[int, int]:
        """The subject's layer and the object's."""

    def predict(self, subjects: ArrayLike) -> _Array:
        """The object's state for each row of `subjects`."""

    def pseudo_inverse(self, rank: int) -> _Array:
        """The pseudo-inverse of the weight at this rank, `[subject, object]`."""

    def subspace(self, rank: int) -> Subspace:
        """The span of the weight's first `rank` right singular vectors: what it reads of a
        subject.
        """

@final
class Concepts:
    """A unit vector in the subject's space for each label."""

    @staticmethod
    def relational(
        embedding: RelationalEmbedding, rank: int, objects: ArrayLike, labels: _Labels
    ) -> Concepts:
        """Linear relational concepts (Chanin et al., 2024).

        A label's vector is the mean of `pseudo_inverse(rank) @ (o - bias)` over its rows `o`
        of `objects`.
        """

    @staticmethod
    def average(subjects: ArrayLike, labels: _Labels, *, centred: bool = False) -> Concepts:
        """The mean of each label's rows of `subjects`. `centred` first takes away the mean of
        all rows.
        """

    @staticmethod
    def from_probe(probe: Probe) -> Concepts:
        """Each class's direction, without its intercept."""

    @staticmethod
    def load(path: _Path) -> Concepts:
        """Reads what `save` or the hierarchy study wrote. Its labels are as in `Probe.load`."""

    def save(self, path: _Path) -> None:
        """Writes them to a safetensors file."""

    @property
    def names(self) -> NDArray[Any]:
        """The labels, in the order of the vectors."""

    @property
    def vectors(self) -> _Array:
        """`[labels, width]`."""

    def vector(self, label: _Label) -> _Array:
        """The vector of one label."""

    def scores(self, subjects: ArrayLike) -> _Array:
        """The dot product of each row of `subjects` with each vector, `[rows, labels]`."""

    def predict(self, subjects: ArrayLike) -> NDArray[Any]:
        """For each row of `subjects`, the label with the largest score."""

@final
class Subspace:
    """A subspace, held as an orthonormal basis."""

    @staticmethod
    def of_rows(vectors: ArrayLike) -> Subspace:
        """The span of the rows of `vectors`, `[rank, width]`, which must be independent."""

    @staticmethod
    def of_columns(vectors: ArrayLike) -> Subspace:
        """The span of the columns of `vectors`, `[width, rank]`, which must be independent."""

    @property
    def basis(self) -> _Array:
        """The basis, as columns: `[width, rank]`."""

    @property
    def rank(self) -> int:
        """Its dimension."""

    def overlap(self, other: Subspace) -> float:
        """The mean squared cosine of the principal angles.

        It is 1 when one subspace holds the other, and 0 when they are orthogonal. Two random
        ones give `rank / width`.
        """

    def principal_angles(self, other: Subspace) -> _Array:
        """The principal angles in radians, smallest first. There are as many as the smaller
        rank.
        """

def paraphrase(
    sentences: _Texts, *, rules: _Texts | None = None, depth: int = 1
) -> list[dict[str, Any]]:
    """For each English sentence, other sentences whose formulas are proved equivalent to its
    own.

    Each gets a dict with "sentence", "formula", "paraphrases" and "declined". A
    paraphrase has its "text" and its "rule". A sentence that the grammar does not read
    has no formula, and "declined" says why.

    `rules` names the rules to use, where "paper" stands for the paper's. Up to `depth`
    follow one another.
    """

def prove(
    premises: _Texts, conclusion: str, *, notation: _Notation = "unicode", steps: int = 2000000
) -> Literal["True", "False", "Uncertain", "Contradictory", "Undecided"]:
    """What the premises say of the conclusion: "True", "False", "Uncertain", "Contradictory"
    or "Undecided".

    "Uncertain" means that it may hold or not, "Contradictory" that the premises have no
    model, and "Undecided" that a search did `steps` of work in vain. `notation` is
    "unicode" as in FOLIO, "nltk", "tptp" or "english". An English sentence that the
    grammar does not read is an error.
    """

def equivalent(
    first: str, second: str, *, notation: _Notation = "unicode", steps: int = 2000000
) -> bool:
    """Whether two formulas or sentences hold in the same models. The arguments are as in
    `prove`.

    It is an error if the search ends without an answer.
    """

@final
class MixedModel:
    """A fitted mixed model, as lme4's `glmer` and `lmer` fit it. It prints as their summary
    does.

    An effect is a dict with "estimate", "se", "z", "p", and the 95% interval "low" and
    "high". It is in log-odds in a binomial model. In a linear one "z" is Student's t,
    with Satterthwaite's "df".
    """

    @staticmethod
    def fit(
        formula: str,
        data: Any,
        *,
        family: Literal["binomial", "gaussian"] = "binomial",
        ml: bool = False,
        success: _Label | None = None,
        reference: dict[str, Any] | None = None,
        quadrature: int = 1,
    ) -> MixedModel:
        """Fits a formula such as "correct ~ task * plausibility + (1 + task | item)".

        `data` is a data frame or a dict of columns. Texts, booleans and categoricals are
        factors, and rows with None, NaN or an empty text are left out. `family` is "binomial"
        or "gaussian". A linear model is fitted by REML unless `ml` is set. `success` names
        the response that counts as one. `reference` gives factors' reference levels, and
        `quadrature` is lme4's `nAGQ`.
        """

    @property
    def log_lik(self) -> float:
        """The log-likelihood at its maximum. Under REML it is the restricted one."""

    @property
    def random_sd(self) -> dict[str, float]:
        """The SD of each grouping factor's intercepts. `to_dict` has the slopes and the
        correlations too.
        """

    @property
    def cautions(self) -> list[str]:
        """Any reasons to distrust the fit. Each was also a `Caution`."""

    def table(self) -> _Table:
        """A table of the fixed effects, for `pandas.DataFrame`."""

    def to_dict(self) -> dict[str, Any]:
        """All of the fit, as the command `glmm` prints it with `--json`."""

    def marginal_mean(self, levels: dict[str, Any]) -> dict[str, float]:
        """The effect at some factors' `levels`, such as `{"task": "dual"}`, for an average
        group.

        As in emmeans, other factors are averaged over, and numeric columns are held at their
        means.
        """

    def difference(self, first: dict[str, Any], second: dict[str, Any]) -> dict[str, float]:
        """The `first` marginal mean less the `second`. In a binomial model it is the log of
        their odds ratio.
        """

    def wald(self, term: str) -> dict[str, float]:
        """Wald's test that all of a term's coefficients are zero, with "chi_squared", "df" and
        "p".
        """

    def likelihood_ratio(self, smaller: MixedModel) -> dict[str, float]:
        """The likelihood-ratio test against a fit with fewer terms, with "chi_squared", "df" and
        "p".

        Linear models with different fixed terms must both be fitted with `ml`.
        """

def run_study(name: _Study, /, **options: Any) -> StudyRun:
    """Runs the study "lhc_geo", "lhc", "ambiguity", "equivalence" or "dual_task", and saves
    its results.

    The options are the flags of the command of that name, with `_` for `-`, as in
    `preset="laptop"`, `model="Qwen/Qwen3-4B"` or `strengths=[-1, 1]`. `study_options`
    lists them. The work goes through the run store, so a run that was stopped goes on
    where it was.
    """

def plan_study(name: _Study, /, **options: Any) -> str:
    """The settings and the work ahead for `run_study` with the same arguments. It loads no
    weights.
    """

def study_options(name: _Study) -> dict[str, str]:
    """What each option of a study means."""

@final
class StudyRun:
    """A study that has run. A notebook shows its report."""

    @property
    def findings(self) -> _Table:
        """A table for `pandas.DataFrame`, with a row for each claim.

        "verdict" is "supported", "contradicted", "inconclusive" or "not testable". "estimate"
        is that of the claim's "contrast", with its 95% interval from "low" to "high".
        """

    @property
    def report(self) -> Report:
        """Its tables and figures."""

    @property
    def folder(self) -> Path:
        """The folder with `results.json`, `report.html` and the study's other files."""

    def to_dict(self) -> dict[str, Any]:
        """All of `results.json`."""
