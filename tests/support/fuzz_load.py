"""Feed `load` damaged files under a memory cap: `python fuzz_load.py COUNT [SEED]`. It needs Linux.

Each file must load, or get one of our explained errors.
"""

import io
import random
import resource
import sys
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import safetensors.numpy

import tinytorch as torch

RECORDED = Path(__file__).parents[1] / "parity" / "recorded"
HEADROOM = 200 * 2**20
WILD = [b"\xff\xff\xff\x7f", b"\xff" * 8, b"\x00" * 4, b"9" * 12, b"\x85" * 99, b"[" * 999, b"R", b"b", b"Q"]


def changed(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, source = rng.randrange(len(content)), rng.randrange(len(content))
        piece = rng.choice(
            [rng.randbytes(1), rng.randbytes(1), rng.choice(WILD), content[source : source + 20], b""]
        )
        content[at : at + rng.choice([len(piece), len(piece), 0, 3])] = piece
    return bytes(content)


def with_changed_pickle(content, rng):
    """The archive's checksums are made right again, or they would hide the change from the unpickler."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, changed(old.read(name), rng) if name.endswith(".pkl") else old.read(name))
    return file.getvalue()


def main(count, seed=0):
    zipped, legacy = ((RECORDED / name).read_bytes() for name in ("checkpoint.pt", "checkpoint-legacy.pt"))
    foreign = safetensors.numpy.save({"a": np.ones((2, 3), "float32"), "b": np.arange(2)}, {"format": "pt"})
    format_1 = (RECORDED.parents[1] / "fixtures" / "checkpoint-v1.pt").read_bytes()
    torch.save([np.ones((2, 3)), np.float32(1), np.array(["ab"])], arrays := io.BytesIO())
    torch.cuda.is_available()  # whatever this loads is not the reader's
    cap = psutil.Process().memory_info().vms + HEADROOM
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    resource.setrlimit(resource.RLIMIT_CPU, (60 + count // 20,) * 2)
    kinds = [
        (with_changed_pickle, zipped),
        (with_changed_pickle, arrays.getvalue()),
        *((changed, each) for each in (zipped, legacy, foreign, format_1)),
    ]
    rng, outcomes = random.Random(seed), Counter()
    for number in range(count):
        change, content = kinds[number % len(kinds)]
        try:
            torch.load(io.BytesIO(change(content, rng)))
            outcomes["loaded"] += 1
        except Exception as error:
            if not hasattr(error, "is_explained"):
                error.add_note(f"File {number} of seed {seed}")
                raise
            outcomes[type(error).__name__] += 1
    print(dict(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
