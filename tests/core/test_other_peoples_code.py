import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import tinytorch

ROOT = Path(tinytorch.__file__).parents[1]


def python(*args):
    return subprocess.run(
        [sys.executable, *map(str, args)], cwd=ROOT, capture_output=True, text=True, timeout=120
    )


def run(tmp_path, source, *args):
    (tmp_path / "script.py").write_text(source, encoding="utf-8")
    return python("-m", "tinytorch", "run", tmp_path / "script.py", *args)


def test_run_resolves_torch_and_its_submodules(tmp_path):
    (tmp_path / "beside.py").write_text("from torch.utils.data import DataLoader", encoding="utf-8")
    source = """
import sys, importlib.metadata, beside, tinytorch, torch, torch.nn.functional as F
from torch.autograd import Variable
print(torch is tinytorch, F is tinytorch.nn.functional, F.__spec__.name, __name__, sys.argv[1:])
print(importlib.metadata.version("torch") == torch.__version__)
sys.exit(3)
"""
    done = run(tmp_path, source, "--epochs", "2")
    assert done.stdout == "True True tinytorch.nn.functional __main__ ['--epochs', '2']\nTrue\n", done.stderr
    assert done.returncode == 3


@pytest.mark.parametrize(
    "line",
    [
        "import torch.jit",
        "import torchvision",
        "import torch; torch.vmap",
        "import torch; torch.ones(1).lgamma()",
        "from torch import vmap",
    ],
)
def test_a_missing_name_says_that_it_is_out_of_scope(tmp_path, line):
    done = run(tmp_path, line)
    assert done.returncode == 1
    assert "outside tinytorch's scope" in done.stderr
    assert "runpy" not in done.stderr


def test_the_extension_is_off_until_loaded():
    pytest.importorskip("IPython")
    source = (
        "import sys, tinytorch; print('torch' in sys.modules)\n%load_ext tinytorch\nimport torch; "
        "print(torch.__name__)"
    )
    assert python("-m", "IPython", "--quick", "--HistoryManager.enabled=False", "-c", source).stdout.split()[
        -2:
    ] == ["False", "tinytorch"]


def test_importing_loads_numpy_and_little_else():
    source = (
        "import sys; old = set(sys.modules); import tinytorch; "
        "print(*{n.split('.')[0] for n in set(sys.modules) - old} - sys.stdlib_module_names)"
    )
    packages = python("-c", source).stdout.split()
    assert {name for name in packages if not name.startswith("_")} == {"numpy", "tinytorch"}


def test_public_functions_have_help():
    for module in (tinytorch, tinytorch.Tensor, tinytorch.linalg, tinytorch.fft, tinytorch.autograd):
        for name in dir(module):
            function = inspect.getattr_static(module, name, None)
            if inspect.isfunction(function) and not name.startswith("_"):
                assert function.__doc__, name
                assert list(inspect.signature(function).parameters) != ["args", "kwargs"], name


def test_an_unknown_print_profile_names_the_real_ones():
    with pytest.raises(ValueError, match="'default', 'short', 'full'"):
        tinytorch.set_printoptions(profile="long")
