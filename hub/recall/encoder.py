"""Text to vector, with ONNX Runtime on one thread."""

import os
from pathlib import Path

# Both are read once, on import. Without the first, ONNX Runtime reports to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

Vector = NDArray[np.float32]

_MOST_TOKENS = 256
_BYTES_A_KNOWN_TOKEN = 3.5


class Encoder:
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        rules = Tokenizer.from_file(str(tokenizer))
        rules.padding, rules.truncation = None, Truncation(_MOST_TOKENS)
        self._tokenizer = rules.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]

    def encode(self, text: str) -> Vector:
        """A unit vector. One text at a time: in a batch, a quantized model's result depends on the others."""
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        vector: Vector = tokens.mean(axis=0)
        return vector / np.linalg.norm(vector)

    def knows(self, words: list[str]) -> bool:
        """Whether these mean something to the model.

        It spells out a code, a typo or a foreign language in small pieces, and finds all such texts alike.
        """
        text = " ".join(words)
        count = len(self._tokenizer.encode(text, add_special_tokens=False).ids)
        return len(text.encode()) + 1 > _BYTES_A_KNOWN_TOKEN * count > 0
