"""
New classes from pretrained text embeddings
===========================================

A pretrained model turns each text into a vector. The classes then arrive a few at a time and never
return, and the Adaptive DBN learns them in one pass. It is compared with two common baselines,
which here keep every row: linear discriminant analysis, and the nearest neighbour. Give the script
a Parquet or CSV file with the columns ``text`` and ``y``, such as Banking77 (Casanueva et al.,
PolyAI)::

    pip install onnxruntime "tokenizers>=1" huggingface_hub pandas pyarrow
    python examples/text_embeddings.py intents.parquet --cache intents.npz

The first run downloads all-MiniLM-L6-v2 (90 MB) from Hugging Face.
"""

import argparse
import hashlib
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from skdeepstream import AdaptiveDBNClassifier
from skdeepstream.datasets import make_class_incremental_stream
from skdeepstream.evaluate import prequential_grid

ENCODER = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers' model, exported to ONNX


def embed_with_minilm(texts):
    """The mean of each text's token vectors, scaled to length one."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    tokenizer.padding = None
    encode = tokenizer.compile().encode
    network = InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"))
    tokens = [encode(text).ids for text in texts]
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):  # texts of one length need no padding
        alike = np.flatnonzero(lengths == length)
        for rows in np.array_split(alike, 1 + len(alike) // 64):
            ids = np.array([tokens[row] for row in rows], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            vectors[rows] = network.run(None, inputs)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def load(path, cache, embed):
    """The embeddings and the labels. The cache is used only if it was made from these texts."""
    frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    if not {"text", "y"} <= set(frame):
        raise ValueError(f"{path} needs the columns 'text' and 'y', but has {list(frame)}.")
    frame = frame.dropna(subset=["text", "y"])
    texts, y = frame["text"].astype(str).tolist(), np.array(frame["y"].tolist())
    digest = hashlib.sha256(repr(texts).encode()).hexdigest()
    if cache and cache.exists():
        with np.load(cache) as saved:
            if saved.get("digest") != digest:
                raise ValueError(f"{cache} was not made from these texts; name another --cache.")
            return saved["X"], y
    X = embed(texts)
    if cache:
        with cache.open("wb") as file:
            np.savez(file, X=X, y=y, digest=digest)
    return X, y


class OnAllRows(ClassifierMixin, BaseEstimator):
    """Keeps every row, and fits a batch classifier anew, so that it cannot forget."""

    def __init__(self, classifier):
        self.classifier = classifier

    def partial_fit(self, X, y):
        if hasattr(self, "X_"):
            X, y = np.concatenate([self.X_, X]), np.concatenate([self.y_, y])
        self.X_, self.y_ = X, y
        self.fitted_ = clone(self.classifier).fit(X, y)
        return self

    def predict(self, X):
        return self.fitted_.predict(X)


def compare(X, y, classes_per_task, seeds):
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.15, stratify=y, random_state=0)
    models = {
        "Adaptive DBN": AdaptiveDBNClassifier(),
        "LDA": OnAllRows(LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1)),
        "Nearest row": OnAllRows(KNeighborsClassifier(1)),
    }
    # The grid calls this with each seed, which decides the order of the classes.
    stream = partial(
        make_class_incremental_stream, X, y, classes_per_task=classes_per_task, shuffle_classes=True
    )
    options = {"holdout": (X_test, y_test), "metrics": "accuracy", "record_every": len(y)}
    return prequential_grid(models, {"texts": stream}, seeds=seeds, **options)


def main(arguments=None, embed=embed_with_minilm):
    parser = argparse.ArgumentParser(description="Learn new classes from embedded texts.")
    parser.add_argument("path", type=Path, help="a .parquet or .csv file")
    parser.add_argument("--cache", type=Path, help="an .npz file that keeps the embeddings")
    parser.add_argument("--classes-per-task", type=int, default=7)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args = parser.parse_args(arguments)
    grid = compare(*load(args.path, args.cache, embed), args.classes_per_task, args.seeds)
    table = grid.to_frame().set_index(["metric", "model"])
    shown = ["holdout_accuracy", "average_accuracy", "backward_transfer"]
    print(table.loc[shown, ["mean", "std", "rank"]].round(4))
    return grid


if __name__ == "__main__":
    main()
