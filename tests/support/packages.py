"""Uses packages that `import torch`, and pickles what they give: `packages.py TOPIC FOLDER`.

test_other_packages.py runs it on PyTorch and on tinytorch, and compares.
"""

import collections
import copy
import pickle
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn

CLASSIFIERS = """Accuracy AUROC AveragePrecision CalibrationError CohenKappa ConfusionMatrix F1Score
HammingDistance JaccardIndex MatthewsCorrCoef Precision PrecisionRecallCurve Recall ROC Specificity
StatScores"""
REGRESSORS = """ConcordanceCorrCoef ExplainedVariance KendallRankCorrCoef LogCoshError MeanAbsoluteError
MeanAbsolutePercentageError MeanSquaredError MeanSquaredLogError PearsonCorrCoef R2Score
RelativeSquaredError SpearmanCorrCoef SymmetricMeanAbsolutePercentageError"""
RNG = np.random.default_rng(0)


def plain(value):
    if isinstance(value, torch.Tensor):
        wide = value.detach().to(torch.float32 if value.dtype is torch.bfloat16 else value.dtype)
        return [str(value.dtype), np.array(wide.numpy())]
    if isinstance(value, dict):
        return [[key, plain(value[key])] for key in sorted(value)]
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


def outcome(action):
    try:
        return action()
    except Exception as error:
        return type(error).__name__


def scores(*shape):
    return torch.tensor(RNG.normal(size=shape).round(1), dtype=torch.float32)  # rounded, to have ties


def labels(classes, *shape):
    return torch.tensor(RNG.integers(0, classes, shape))


def epoch(metric, predicted, true):
    """Each batch's value, the whole epoch's, and that of a new epoch after `reset`."""
    found = [metric(*batch) for batch in zip(predicted.split(16), true.split(16))]
    found.append(metric.compute())
    metric.reset()
    metric.update(predicted[:20], true[:20])
    return [*found, copy.deepcopy(pickle.loads(pickle.dumps(metric))).compute()]


def both_forms(name, options, predicted, true):
    import torchmetrics

    functions = {key.replace("_", ""): value for key, value in vars(torchmetrics.functional).items()}
    function = functions[name.lower()]
    metric = getattr(torchmetrics, name)(**options)
    return function(predicted, true, **options), epoch(metric, predicted, true)


def metrics(folder):
    tasks = [
        ({"task": "binary"}, scores(40), labels(2, 40)),
        ({"task": "binary"}, scores(40).sigmoid(), labels(1, 40)),
        ({"task": "multiclass", "num_classes": 4}, scores(40, 4).requires_grad_(), labels(4, 40)),
        ({"task": "multiclass", "num_classes": 4, "ignore_index": 0}, scores(40, 4, 3), labels(3, 40, 3)),
        ({"task": "multilabel", "num_labels": 3}, scores(40, 3), labels(2, 40, 3)),
    ]
    variants = {
        "Accuracy F1Score Precision Recall AUROC": [
            {"average": how} for how in ("macro", "weighted", "none")
        ],
        "ConfusionMatrix": [{"normalize": "true"}, {"normalize": "all"}],
        "AUROC ROC AveragePrecision": [{"thresholds": 7}],
    }
    for name in CLASSIFIERS.split():
        extras = [each for names, options in variants.items() if name in names.split() for each in options]
        for place, (task, *data) in enumerate(tasks):
            if task["task"] != "multilabel" or name not in ("CalibrationError", "CohenKappa"):
                for extra in [{}, *extras]:
                    yield f"{name} {place} {extra}", both_forms(name, task | extra, *data)
    many = {"task": "multiclass", "num_classes": 9}
    yield (
        "top 3",
        both_forms("Accuracy", many | {"top_k": 3}, torch.tensor(RNG.random((40, 9))), labels(9, 40)),
    )
    yield "labels", both_forms("F1Score", many, labels(9, 40), labels(9, 40))
    yield "bad label", outcome(lambda: both_forms("Accuracy", many, labels(9, 40), labels(30, 40)))
    for name in REGRESSORS.split():
        yield name, both_forms(name, {}, scores(40).abs(), scores(40).abs() + 1)


def collections_of_metrics(folder):
    import torchmetrics

    task = {"task": "multiclass", "num_classes": 4}
    kinds = "Accuracy", "Precision", "Recall", "AUROC", "ConfusionMatrix"
    group = torchmetrics.MetricCollection([getattr(torchmetrics, kind)(**task) for kind in kinds])
    yield "list", epoch(group, scores(40, 4), labels(4, 40))
    yield "clone", epoch(group.clone(prefix="val_").to("cpu"), scores(40, 4), labels(4, 40))
    errors = {"rmse": torchmetrics.MeanSquaredError(squared=False), "r2": torchmetrics.R2Score()}
    yield "dict", epoch(torchmetrics.MetricCollection(errors), scores(40), scores(40))
    yield "mean", epoch(torchmetrics.MeanMetric(), scores(40), labels(5, 40))
    yield "arithmetic", epoch(1 - torchmetrics.Accuracy(**task), scores(40, 4), labels(4, 40))
    model = nn.ModuleDict({"layer": nn.Linear(1, 1), "scores": group}).double()
    yield (
        "in a model",
        [list(model.state_dict()), repr(model), repr(model.load_state_dict(model.state_dict()))],
    )


def tied():
    model = nn.Sequential(nn.Embedding(3, 2), nn.Linear(2, 3), nn.BatchNorm1d(3))
    model[1].weight = model[0].weight
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(scores(*parameter.shape))
    return model


def checkpoints(folder):
    from safetensors import safe_open
    from safetensors.torch import load, load_file, load_model, save, save_file, save_model

    kinds = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64"
    tensors = {kind: (scores(3, 5).abs() * 9).to(getattr(torch, kind)) for kind in kinds.split()}
    tensors |= {"scalar": scores(), "empty": scores(0, 2), "part": scores(6, 2)[2:4]}
    tensors["convolved"] = nn.functional.conv2d(labels(3, 4, 2, 3, 3).float(), torch.ones(3, 2, 2, 2))
    save_file(tensors, path := folder / "all.safetensors", {"note": "é"})
    yield "bytes", [path.read_bytes(), save(tensors)]
    yield "loaded", [load(save(tensors)), load_file(path), load_file(path, backend="pread")]
    with safe_open(path, framework="pt", device="cpu") as file:
        yield (
            "opened",
            [file.keys(), file.metadata(), file.get_tensor("int16"), file.get_slice("float32")[1:, :2]],
        )
    changed = load_file(path)["float32"].add_(1)
    yield "changed", [changed, load_file(path)["float32"], changed.untyped_storage().nbytes()]
    save_model(tied(), path := folder / "tied.safetensors")
    yield "model", [path.read_bytes(), repr(load_model(model := tied(), path)), model.state_dict()]
    yield "shared", outcome(lambda: save(tied().state_dict()))
    yield "transposed", outcome(lambda: save({"x": scores(2, 3).T}))
    (cut := folder / "cut.safetensors").write_bytes(path.read_bytes()[:-1])
    yield "cut", outcome(lambda: load_file(cut))


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3


def drawn(dot):
    """The boxes and arrows of a picture, by what they say: their names are addresses."""
    boxes = dict(re.findall(r"^\t(\d+) \[(.*?)\]$", dot.source, re.MULTILINE | re.DOTALL))
    arrows = re.findall(r"^\t(\d+) -> (\d+)(.*)$", dot.source, re.MULTILINE)
    arrows = collections.Counter((boxes[start], boxes[end], style) for start, end, style in arrows)
    return [sorted(boxes.values()), sorted(arrows.items())]


def graphs(folder):
    from torchviz import make_dot

    x, w = scores(4, 3), scores(4, 3).requires_grad_()
    mlp = nn.Sequential(nn.Linear(3, 5), nn.ReLU(), nn.Linear(5, 2, bias=False), nn.Tanh())
    cnn = nn.Sequential(
        nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(), nn.Linear(8, 2)
    )
    for name, model, batch in (("mlp", mlp, x), ("cnn", cnn, scores(4, 1, 6, 6))):
        loss = nn.functional.cross_entropy(model(batch), labels(2, 4))
        yield name, drawn(make_dot(loss, params=dict(model.named_parameters())))
    yield "several", drawn(make_dot(((w * 2 + x).sum(), w.exp()[0], x)))
    yield "function", drawn(make_dot(Cube.apply(w).mean(), {"w": w}))
    yield "saved", drawn(make_dot(nn.functional.mse_loss(mlp(x).exp(), scores(4, 2)), show_saved=True))
    yield "attributes", drawn(make_dot((w.sin() ** 2).softmax(1).view(-1), show_attrs=True))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    topic, folder = sys.argv[1], Path(sys.argv[2])
    results = {name: plain(value) for name, value in globals()[topic](folder)}
    (folder / "results.pkl").write_bytes(pickle.dumps(results))
