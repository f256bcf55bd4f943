"""A BERT or DistilBERT token classifier from the Hugging Face Hub or a folder, run in 8 bits by CTranslate2.

CTranslate2's own converter needs PyTorch, which is ten times the size of all else here, so the weights are handed over
by name.
"""

import importlib
import json
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ....collector.plugins.components import StartError
from .recognizer import Scores

# As `Any`, since they are absent wherever the types are checked.
ctranslate2: Any = importlib.import_module("ctranslate2")
hub: Any = importlib.import_module("huggingface_hub")
numpy: Any = importlib.import_module("numpy")
safetensors: Any = importlib.import_module("safetensors.numpy")

_FILES = ("config.json", "vocab.txt", "model.safetensors")
_MOST_PIECES = 6
"""Of one word. Only the first is labelled."""
_PIECES_IN_A_BATCH = 512


class _Layout(NamedTuple):
    """What a family of models calls its settings and weights."""

    layers: str
    heads: str
    layer: str
    query_key_value: tuple[str, str, str]
    attention_output: str
    attention_norm: str
    widening: str
    narrowing: str
    output_norm: str


_LAYOUTS = {
    "distilbert": _Layout(
        "n_layers",
        "n_heads",
        "transformer.layer",
        ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        "attention.out_lin",
        "sa_layer_norm",
        "ffn.lin1",
        "ffn.lin2",
        "output_layer_norm",
    ),
    "bert": _Layout(
        "num_hidden_layers",
        "num_attention_heads",
        "encoder.layer",
        ("attention.self.query", "attention.self.key", "attention.self.value"),
        "attention.output.dense",
        "attention.output.LayerNorm",
        "intermediate.dense",
        "output.dense",
        "output.LayerNorm",
    ),
}


@cache
def load(name: str) -> "Model":
    """Raises `StartError`."""
    folder = Path(name).expanduser()
    try:
        return Model(folder if folder.is_dir() else _download(name))
    except (OSError, ValueError, KeyError, importlib.import_module("safetensors").SafetensorError) as error:
        raise StartError(
            f"cannot use the model {name} ({type(error).__name__}: {error}); "
            f"it must be a BERT or DistilBERT token classifier with a label PER, in the files {', '.join(_FILES)}"
        ) from None


def _download(name: str) -> Path:
    """A copy in the hub's cache is used without asking the hub."""
    with suppress(OSError, ValueError):
        folder = Path(hub.snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
        if all((folder / file).exists() for file in _FILES):
            return folder
    try:
        return Path(hub.snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # The hub passes on those of its HTTP client.
        raise StartError(
            f"the model {name} is no folder, and cannot be downloaded from the Hugging Face Hub "
            f"({type(error).__name__}). Without a network, copy its files {', '.join(_FILES)} "
            "to a folder, and give that as `ner.model`"
        ) from None


class Model:
    """Threads may share one."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        pieces = (folder / "vocab.txt").read_text(encoding="utf-8").split("\n")
        self.ranks = {piece: rank for rank, piece in enumerate(pieces)}
        """Of the words and parts of words that it knows. The more common come first."""
        self._is_cased = "The" in self.ranks
        self._first, self._last, self._unknown = (self.ranks[each] for each in ("[CLS]", "[SEP]", "[UNK]"))
        self._pieces = lru_cache(maxsize=20_000)(self._split)
        labels = [config["id2label"][str(place)][2:5] for place in range(len(config["id2label"]))]
        if "PER" not in labels:
            raise ValueError("it has no label for a person")
        self._kinds = numpy.array([[label == kind for kind in ("PER", "LOC")] for label in labels], "float32")
        weights = safetensors.load_file(folder / "model.safetensors")
        self._classifier = weights["classifier.weight"], weights["classifier.bias"]
        with tempfile.TemporaryDirectory() as converted:
            _specification(config, weights).save(converted)
            self._encoder = ctranslate2.Encoder(converted, compute_type="int8", inter_threads=2, intra_threads=1)

    def score(self, sentences: Sequence[Sequence[str]]) -> list[list[Scores]]:
        """Each word of each sentence. A sentence may have up to 80 words."""
        pieces = [[self._pieces(word) for word in sentence] for sentence in sentences]
        ids = [[self._first, *(each for word in sentence for each in word), self._last] for sentence in pieces]
        scores: list[list[Scores]] = [[] for _ in sentences]
        waiting = sorted(range(len(ids)), key=lambda index: len(ids[index]))  # So that little is padding.
        while waiting:
            longest = len(ids[waiting[-1]])
            batch = [waiting.pop()]
            while waiting and len(batch) * longest < _PIECES_IN_A_BATCH and len(ids[waiting[-1]]) > 0.7 * longest:
                batch.append(waiting.pop())
            for index, of_pieces in zip(batch, self._probabilities([ids[each] for each in batch]), strict=True):
                place = 1
                for word in pieces[index]:
                    scores[index].append(Scores(*of_pieces[place]))
                    place += len(word)
        return scores

    def _probabilities(self, batch: list[list[int]]) -> list[list[list[float]]]:
        weight, bias = self._classifier
        states = numpy.asarray(self._encoder.forward_batch(batch).last_hidden_state)
        # `einsum` keeps to this thread, where `@` would start one on each core.
        logits = numpy.einsum("spd,ld->spl", states, weight) + bias
        odds = numpy.exp(logits - logits.max(-1, keepdims=True))
        return numpy.einsum("spl,lk->spk", odds / odds.sum(-1, keepdims=True), self._kinds).tolist()

    def _split(self, word: str) -> list[int]:
        """WordPiece: always the longest part that it knows."""
        rest, prefix = word[:40] if self._is_cased else word[:40].lower(), ""
        pieces: list[int] = []
        while rest and len(pieces) < _MOST_PIECES:
            length = next((n for n in range(len(rest), 0, -1) if prefix + rest[:n] in self.ranks), 0)
            if not length:
                return pieces or [self._unknown]
            pieces.append(self.ranks[prefix + rest[:length]])
            rest, prefix = rest[length:], "##"
        return pieces


def _specification(config: dict[str, Any], weights: dict[str, Any]) -> Any:
    family = config["model_type"]
    layout = _LAYOUTS[family]

    def weight(name: str, part: str = "weight") -> Any:
        return weights[f"{family}.{name}.{part}"]

    def set_norm(norm: Any, name: str) -> None:
        norm.gamma, norm.beta = weight(name), weight(name, "bias")

    def set_linear(linear: Any, *names: str) -> None:
        linear.weight = numpy.concatenate([weight(name) for name in names])
        linear.bias = numpy.concatenate([weight(name, "bias") for name in names])

    specs = ctranslate2.specs
    encoder = specs.TransformerEncoderSpec(
        config[layout.layers],
        config[layout.heads],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = words = weight("embeddings.word_embeddings")
    # BERT adds the embedding of a token's segment, and all tokens here are of the first.
    segment = weight("embeddings.token_type_embeddings")[0] if family == "bert" else 0
    encoder.position_encodings.encodings = weight("embeddings.position_embeddings") + segment
    set_norm(encoder.layernorm_embedding, "embeddings.LayerNorm")
    for number, layer in enumerate(encoder.layer):
        prefix = f"{layout.layer}.{number}."
        set_linear(layer.self_attention.linear[0], *(prefix + name for name in layout.query_key_value))
        set_linear(layer.self_attention.linear[1], prefix + layout.attention_output)
        set_norm(layer.self_attention.layer_norm, prefix + layout.attention_norm)
        set_linear(layer.ffn.linear_0, prefix + layout.widening)
        set_linear(layer.ffn.linear_1, prefix + layout.narrowing)
        set_norm(layer.ffn.layer_norm, prefix + layout.output_norm)
    model = specs.TransformerEncoderModelSpec(encoder)
    model.config.layer_norm_epsilon = config.get("layer_norm_eps", 1e-12)
    # It is given ids, so its own vocabulary need only have the right size.
    model.config.unk_token = "0"
    model.register_vocabulary(list(map(str, range(len(words)))))
    model.validate()
    model.optimize(quantization="int8")
    return model
